# make            build the book into _build/html
# make light      install all but the networks' packages into .venv-light
# make lab        open the chapters in JupyterLab, from .venv or else from .venv-light
# make handouts   write the chapters without solutions into _build/handouts, and a zip of it
# make pdf        build the book as _build/latex/heavystab.pdf
# make check      lint, type-check and run the fast tests
# make test       lint, type-check, and test the module, the chapters (nbval) and the main job
# make test-all   also test browsers, packaging, Dask, training libraries and an old processor
# make curious    run each chapter at the ends of its parameters' ranges, and each cell twice
# make imitated   test the chapters that train, and the main job, as on an old x86 processor
# make constraints  pin the newest versions in constraints.txt (RENEW= keeps those that still fit)
# make notebooks  run each notebooks/NAME.py again and rewrite NAME.ipynb (ONLY="04_nets …")
# make bench      time the module beside its baselines (ONLY=tails, SAVE=benchmarks/results)
# make results    run the synthetic experiment's three stored studies, into book/results

include install.mk
.DEFAULT_GOAL := html

SCRATCH = scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT
export PATH := $(BIN):$(PATH)

.PHONY: html handouts pdf lint check test test-all curious imitated constraints notebooks bench results clean

# --all, because Sphinx forgets a failure on the next run. The experiments write to an empty folder.
# One thread, because the chapters' matrices are too small to gain from more.
html: $(INSTALLED)
	$(SCRATCH) && HEAVYSTAB_WORKDIR="$$scratch" OMP_NUM_THREADS=1 \
	"$(BIN)/jupyter-book" build . --all --warningiserror --keep-going
	@echo "Open _build/html/index.html"

handouts: $(EITHER)/.installed
	rm -rf _build/handouts
	PYTHONPATH=book/_ext $(EITHER)/bin/python tools/handouts.py _build/handouts
	@echo "Hand out _build/handouts.zip"

TEX := texlive-xetex texlive-latex-extra texlive-fonts-recommended fonts-freefont-otf latexmk xindy
pdf: $(INSTALLED)
	@command -v xelatex >/dev/null && command -v latexmk >/dev/null || { \
	echo "make pdf needs XeLaTeX and latexmk. On macOS, install MacTeX. On Debian or Ubuntu:"; \
	echo "  sudo apt-get install $(TEX)"; exit 1; }
	$(SCRATCH) && HEAVYSTAB_WORKDIR="$$scratch" OMP_NUM_THREADS=1 \
	"$(BIN)/jupyter-book" build . --all --warningiserror --keep-going --builder latex
	$(MAKE) -C _build/latex all-pdf LATEXMKOPTS="-interaction=nonstopmode -halt-on-error -quiet" || { \
	echo "See _build/latex/heavystab.log. If a package or a font is missing, install: $(TEX)"; exit 1; }
	@echo "Open _build/latex/heavystab.pdf"

lint: $(INSTALLED)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-logo

# One thread a process, because two test processes run at once. A notebook stays on one of them.
PYTEST := env OMP_NUM_THREADS=1 "$(BIN)/pytest" --numprocesses 2 --dist loadscope

check: lint
	$(PYTEST) -m "not (slow or extended or curious)"

# The test of the main job runs chapter 4, and compares its cells as nbval would.
test: lint
	$(PYTEST) -m "not (extended or curious)" --nbval --ignore notebooks/04_nets.ipynb

# The browsers open the book that make built last.
test-all: test
	"$(BIN)/python" -m pip install --quiet -c constraints.txt -e ".[libraries]"
	REQUIRE_LIBRARIES=1 $(PYTEST) -m extended
	[ "$$(uname -m)" != x86_64 ] || $(MAKE) imitated

curious: $(INSTALLED)
	$(PYTEST) --dist load -m curious tests/book/test_curious.py

imitated: $(INSTALLED)
	tools/imitate generic $(PYTEST) --nbval tests/book/test_main_job.py tests/book/test_trained_chapters.py \
	notebooks/06_your_model.ipynb notebooks/10_causes.ipynb notebooks/appendix_i_tail_index.ipynb

# torch chooses its own CUDA libraries, which differ between its builds, so they are not pinned.
RENEW ?= --upgrade
constraints: $(INSTALLED)
	"$(BIN)/python" -m pip install uv
	$(SCRATCH) && cp constraints.txt "$$scratch/pins" && \
	"$(BIN)/uv" pip compile pyproject.toml --all-extras --universal --python-version 3.11 $(RENEW) \
	--quiet --no-python-downloads --no-annotate --custom-compile-command "make constraints" --output-file "$$scratch/pins" && \
	grep -Ev '^(cuda-|nvidia-|triton)' "$$scratch/pins" >constraints.txt
	@echo "Now run .ci/run, which installs and tests these versions"

notebooks: $(INSTALLED)
	"$(BIN)/python" tools/refresh_notebooks.py $(ONLY)
	"$(BIN)/python" tools/welcome_figure.py

bench: $(INSTALLED)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 VECLIB_MAXIMUM_THREADS=1 \
	"$(BIN)/python" benchmarks/run.py $(if $(ONLY),--only $(ONLY)) $(if $(SAVE),--save $(SAVE))

# $(call stored,NAME,PARAMETERS) runs 03_synthetic, and keeps its table and its manifest.
stored = "$(BIN)/papermill" notebooks/03_synthetic.ipynb $(2) -p out $(1) </dev/null >/dev/null && \
	cp "$$scratch/$(1)/results.csv" book/results/03_synthetic/$(1).csv && \
	cp "$$scratch/$(1)/manifest.json" book/results/03_synthetic/$(1).json

results: $(INSTALLED)
	$(SCRATCH) && export HEAVYSTAB_WORKDIR="$$scratch" && \
	$(call stored,published,-p preset published) && \
	$(call stored,published_power,-p preset published -p loss power) && \
	$(call stored,paper,-p preset paper)

clean:
	rm -rf _build
