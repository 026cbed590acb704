# make lab        open the chapters in JupyterLab, from .venv or else from .venv-light
# make light      install all but the networks' packages into .venv-light
# make install    install everything into .venv
#
# The student edition has this file as its Makefile.

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALLED := .venv/.installed
LIGHT := .venv-light/.installed

.PHONY: lab install light

# The full install if there is one. Its bin comes first on the path, so that kernels use it too.
EITHER := $(if $(wildcard $(INSTALLED)),.venv,.venv-light)
lab: $(EITHER)/.installed
	PATH="$(CURDIR)/$(EITHER)/bin:$$PATH" jupyter-lab --config=book/lab.py $(LAB_OPTIONS)

install: $(INSTALLED)

# The versions for which every pin in constraints.txt has a wheel.
CHECK_PYTHON = $(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14) and \
	"This install needs Python 3.11 to 3.14. Name one, as in: make PYTHON=python3.13")'

light: $(LIGHT)
	@echo "Now run: make lab. Or, for a terminal: source .venv-light/bin/activate"

# This install is a copy, so any change to the module renews it. setuptools keeps deleted files in
# build/lib, and would install them again.
MODULE = $(shell find heavystab -name __pycache__ -prune -o -type f -print)
$(LIGHT): pyproject.toml constraints.txt requirements-light.txt $(MODULE)
	@$(CHECK_PYTHON)
	test -x .venv-light/bin/pip || $(PYTHON) -m venv .venv-light
	.venv-light/bin/python -m pip install -r requirements-light.txt
	rm -rf build/lib
	.venv-light/bin/python -m pip install --no-deps .
	touch $@

$(INSTALLED): pyproject.toml constraints.txt requirements.txt
	@$(CHECK_PYTHON)
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install -r requirements.txt
	touch $@
