PYTHON ?= python3
FULL_PYTHON := $(if $(findstring /,$(PYTHON)),$(abspath $(PYTHON)),$(PYTHON))
BIN := .venv/bin
INSTALLED := .venv/.installed
DBT := .venv-dbt

.PHONY: demo quick test lint bench browser dbt screenshots pins

demo: $(INSTALLED)
	$(BIN)/headwater demo

# The journeys start hundreds of processes, and without bytecode each would compile all that it imports.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

quick: $(INSTALLED)
	$(PYTEST) tests/analysis tests/bot tests/released/test_opening.py \
		tests/journeys/test_net_change.py tests/journeys/test_new_kind.py \
		--ignore tests/analysis/proxies --ignore tests/analysis/leakage/test_differential.py \
		--ignore tests/analysis/metrics/test_real_series.py

test: $(INSTALLED) browser dbt
	$(PYTEST)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED) dbt
	$(BIN)/python -m bench.business
	$(BIN)/python -m bench.detection
	$(BIN)/python -m bench.health
	$(BIN)/python -m bench.health_cost
	$(BIN)/python -m bench.ranking
	$(BIN)/python -m bench.proxies ../shared/data/census/acs_public_coverage.csv.gz
	$(BIN)/python -m bench.changes_differential
	$(BIN)/python -m bench.changes_cost
	$(BIN)/python -m bench.measuring
	$(BIN)/python -m bench.slices
	$(BIN)/python -m bench.leakage_differential
	$(BIN)/python -m bench.leakage_sweep
	$(BIN)/python -m bench.scoring_speed
	$(BIN)/python -m bench.worst_cases
	$(BIN)/python -m bench.questions bench/phrasings/*.txt
	$(BIN)/python -m bench.picker
	$(BIN)/python -m bench.ledger
	$(BIN)/python -m bench.scale
	MOST_SQL=1000 $(BIN)/python -m bench.scale.edits
	$(BIN)/python -m bench.past
	$(BIN)/python -m bench.write_lock
	$(BIN)/python -m bench.model_watches
	$(BIN)/python -m bench.file_memory
	$(BIN)/python -m bench.audit_reading

# Where there is no Chromium and none can be fetched, the browser tests skip and say so.
browser: $(INSTALLED)
	@test -n "$$CHROMIUM" || command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| $(BIN)/playwright install chromium || true

# The test of the CI recipe runs dbt, whose pins conflict with ours, and builds the wheel with hatchling.
dbt: $(DBT)/.installed

$(DBT)/.installed: requirements-dbt.txt
	test -x $(DBT)/bin/pip || (cd / && $(FULL_PYTHON) -m venv "$(CURDIR)/$(DBT)")
	$(DBT)/bin/pip install -q --disable-pip-version-check --no-compile -r requirements-dbt.txt
	touch $@

screenshots: $(INSTALLED) browser
	SCREENSHOTS=docs/images $(BIN)/pytest tests/journeys/test_demo_story.py
	for image in docs/images/*; do grep -qr --include="*.md" "images/$${image##*/}" README.md docs || rm "$$image"; done

# requirements.txt is what a Procfile host installs: the same versions without the tools, then Headwater itself.
pins: $(INSTALLED)
	$(BIN)/pip install -q uv
	$(BIN)/uv pip compile -q pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate -o requirements-dev.txt
	rm -f requirements.txt
	$(BIN)/uv pip compile -q pyproject.toml --extra audit --universal --python-version 3.11 \
		--no-header --no-annotate --constraint requirements-dev.txt -o requirements.txt
	echo '.[audit]' >> requirements.txt
	printf '%s\n' 'dbt-core==1.10.*' 'dbt-duckdb==1.10.*' 'dbt-postgres==1.10.*' hatchling \
		| $(BIN)/uv pip compile -q - --python-version 3.11 --no-header --no-annotate -o requirements-dbt.txt

# Python is started outside the checkout, where pyenv would insist on the buildpack's .python-version.
$(INSTALLED): pyproject.toml requirements-dev.txt
	@cd / && $(FULL_PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Headwater needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	test -x $(BIN)/pip || (cd / && $(FULL_PYTHON) -m venv "$(CURDIR)/.venv")
	$(BIN)/pip install -q --disable-pip-version-check --no-compile -r requirements-dev.txt -e .
	touch $@
