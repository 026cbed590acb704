title: Heavy tails and stability
author: the heavystab contributors
copyright: "2026"

# only_toc chooses the pages. These patterns spare Sphinx a walk through .venv and the results.
exclude_patterns: [".*", "_build", "runs", "notebooks/runs"]

execute:
  # The cache would miss a change in heavystab/.
  execute_notebooks: force
  timeout: 600
  stderr_output: error

latex:
  latex_engine: xelatex
  use_jupyterbook_latex: false
  latex_documents:
    targetname: heavystab.tex

parse:
  myst_enable_extensions: [colon_fence, dollarmath]

sphinx:
  recursive_update: true
  local_extensions:
    anchors: book/_ext
    boxes: book/_ext
    figures: book/_ext
    only_toc: book/_ext
    parameters: book/_ext
    pdf: book/_ext
    search: book/_ext
    two_cores: book/_ext
    downloads: book/_ext
    publishing: book/_ext
  extra_extensions:
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx-mathjax-offline
  config:
    autodoc_typehints: none
    autodoc_member_order: bysource
    napoleon_use_ivar: true
    napoleon_use_param: false  # or parameters that share a description each repeat it
    napoleon_use_rtype: false
    myst_heading_anchors: 3
    nb_execution_show_tb: true
    nb_merge_streams: true
    nb_render_markdown_format: myst
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [page.js, fit.js]
    html_theme_options:
      # Otherwise the menu button does nothing on a phone.
      navbar_persistent: []
    latex_elements:
      papersize: a4paper
      extraclassoptions: oneside
      preamble: |
        \setcounter{secnumdepth}{-1}  % the titles carry their own numbers
        \setlength{\tymin}{64pt}  % a table's column is not squeezed below this
        \renewcommand{\_}{\textunderscore\allowbreak}  % a long name may break at an underscore
        \newcommand{\boxcolour}[1]{\sphinxsetup{div.note_title-background-TeXcolor={HTML}{#1}}}
        \newenvironment{sphinxclassprinted}{\boxcolour{F8DFCC}}{}
        \newenvironment{sphinxclasscorrected}{\boxcolour{CCECE3}}{}
      fvset: \fvset{fontsize=\scriptsize}
      tableofcontents: \renewcommand{\contentsname}{Contents}\sphinxtableofcontents
      sphinxsetup: verbatimforcewraps=true
