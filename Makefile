# Each target sets up all that it needs, in .conda/, with micromamba, mamba or conda.
CONDA ?= $(firstword $(shell command -v micromamba) $(shell command -v mamba) $(shell command -v conda) $(MAMBA_EXE) $(CONDA_EXE))
PREFIX := $(CURDIR)/.conda
RUN = "$(CONDA)" run $(if $(filter conda,$(notdir $(CONDA))),--no-capture-output) -p "$(PREFIX)"
PROGRAMS := .conda/.programs-installed
LIBRARIES := .conda/.libraries-installed
PIP_INSTALL = $(RUN) python -m pip install --quiet --root-user-action ignore --editable ".[lab]" --group dev
PYTEST = $(RUN) pytest --numprocesses auto $(ARGS)
install = CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$(CONDA)" env $(if $(wildcard $(1)/conda-meta),update --prune,create) --quiet -p "$(CURDIR)/$(1)" -f $(2)

.PHONY: book lab test test-book test-long lint benchmark environment upgrade browser

book: $(LIBRARIES)
	$(RUN) compendium book

lab: $(LIBRARIES) | notebooks
	JUPYTER_PREFER_ENV_PATH=1 $(RUN) jupyter lab notebooks $(ARGS)

# Written once, so that what a reader has done in them stays.
notebooks: | $(LIBRARIES)
	$(RUN) compendium notebooks $@

test: lint
	$(PYTEST) -m "not book and not long" --dist worksteal

# Building the book checks its expected results, and the tests then read it. The tests of one file
# share chapter runs through fixtures, so each file goes to one worker.
test-book: browser book
	$(PYTEST) -m "book and not long" --dist loadfile

test-long: browser book
	$(RUN) mypy --config-file= --cache-dir=.mypy_cache/numpy --disable-error-code=import-untyped analysis
	$(PYTEST) -m long --dist worksteal

# Kernels hide deprecation warnings, so the test targets make them errors in every process.
test test-book test-long: export PYTHONWARNINGS = error::DeprecationWarning,error::PendingDeprecationWarning,error::FutureWarning
$(PROGRAMS) $(LIBRARIES) browser: export PYTHONWARNINGS =

lint: $(LIBRARIES)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports --no-cache --no-logo

benchmark: $(LIBRARIES) .peers/.ready
	CONDA="$(CONDA)" $(RUN) python benchmarks/run.py $(ARGS)

environment: $(LIBRARIES)

# Resolves pyproject.toml afresh, so that the pins hold nothing that a developer installed by hand.
upgrade: $(PROGRAMS)
	$(PIP_INSTALL) --dry-run --ignore-installed --report .conda/resolution.json
	$(RUN) python .ci/write_constraints.py .conda/resolution.json constraints.txt

.peers/.ready: benchmarks/environment.yml
	$(call install,.peers,$<)
	touch $@

$(PROGRAMS): environment.yml
	@test -n "$(CONDA)" || { echo "Install micromamba, mamba or conda first."; exit 1; }
	$(call install,.conda,$<)
	touch $@

# Imports are four times slower without bytecode. compileall uses every core, and pip only one.
$(LIBRARIES): $(PROGRAMS) pyproject.toml constraints.txt
	$(PIP_INSTALL) --constraint constraints.txt --no-compile
	$(RUN) python -W ignore -m compileall -q -j 0 -x '/(tests?|_vendored)/' analysis .conda/lib/python$(shell cat .python-version)/site-packages
	touch $@

# conda-forge has no Chromium, so take the system's, or else Playwright's.
browser: $(LIBRARIES)
	@command -v chromium || command -v chromium-browser || command -v google-chrome || \
	if [ "$$(id -u)" = 0 ] && command -v apt-get; then apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium; \
	else $(RUN) python -m playwright install chromium; fi
	@command -v firefox-esr || command -v firefox || \
	if [ "$$(id -u)" = 0 ] && command -v apt-get; then apt-get update -qq && apt-get install -y -qq --no-install-recommends firefox-esr; \
	else echo "There is no Firefox, so its tests will be skipped."; fi
