format: jb-book
root: book/index
parts:
  - caption: Start
    chapters:
      - file: notebooks/00_the_paper
      - file: book/start
      - file: book/teaching
  - caption: The paper's argument
    chapters:
      - file: notebooks/01_heavy_tails
      - file: notebooks/02_fourier_stability
      - file: notebooks/03_synthetic
      - file: notebooks/04_nets
  - caption: The paper's appendices
    chapters:
      - file: notebooks/appendix_a_stationary_law
      - file: notebooks/appendix_b_finite_time
      - file: notebooks/appendix_c_euler_scheme
      - file: notebooks/appendix_d_one_dimension
      - file: notebooks/appendix_e_many_dimensions
      - file: notebooks/appendix_f_euler_stability
      - file: notebooks/appendix_g_preconditioning
      - file: notebooks/appendix_h_useful_results
      - file: notebooks/appendix_i_tail_index
      - file: notebooks/errata
  - caption: Beyond the paper
    chapters:
      - file: notebooks/05_your_data
      - file: notebooks/06_your_model
      - file: notebooks/07_minibatch_sgd
      - file: notebooks/08_algorithms
      - file: notebooks/09_past_the_bounds
      - file: notebooks/10_causes
      - file: notebooks/11_when_heavy_tails_help
      - file: book/after
  - caption: Reference
    chapters:
      - file: book/notation
      - file: book/map
      - file: book/bibliography
  - caption: Manual
    chapters:
      - file: book/running
      - file: book/hardware
      - file: book/your_files
      - file: book/your_loop
      - file: book/formats
      - file: book/api
      - file: book/benchmarks
      - file: book/contributing
