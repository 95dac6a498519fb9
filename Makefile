PYTHON ?= python$(file < .python-version)

BIN := .venv/bin
INSTALLED := .venv/installed
CATALOG := config/locale/ru/LC_MESSAGES/django.po
KAFKA := default-jre-headless maven
WORDPRESS := php-cli php-mysql php-gd mariadb-server-core wordpress
NEED := @sh .ci/packages.sh

# Enough settings to load the project, for the commands that need no database.
MANAGE_OFFLINE := DATABASE_URL=postgres://%2Fnonexistent/none SITE_URL=http://localhost \
	SECRET_KEY=$$($(BIN)/python -c 'import secrets; print(secrets.token_hex())') \
	$(BIN)/python -W 'ignore:Got an error checking a consistent migration history' manage.py

.NOTPARALLEL:
.PHONY: help setup demo demo-check test test-wordpress faults bench lint messages demo-packages test-packages

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 12

setup: $(INSTALLED) ## Make .venv

demo: demo-packages setup ## Run everything on private servers, and play a short story
	@$(BIN)/python manage.py demo $(ARGS)

demo-check: demo-packages setup ## Play the story on throwaway data, and check the results
	@$(BIN)/python manage.py demo --check $(ARGS)

test: test-packages setup ## Run the tests, or some of them: make test ARGS='-n0 -k quiet_hours'
	$(BIN)/pytest -n 2 $(ARGS)

test-wordpress: setup ## Publish to a real WordPress, through a proxy that loses replies
	$(NEED) 'postgresql $(WORDPRESS)'
	$(BIN)/pytest tests/wordpress $(ARGS)

faults: setup ## Break everything under load, then count: make faults ARGS='--seed 2'
	$(NEED) 'postgresql $(KAFKA)'
	@$(BIN)/python -m tests.faults $(ARGS)

bench: setup ## Measure speed beside the peers, or some of it: make bench ARGS='ingest email --seed 7'
	$(NEED) 'postgresql $(KAFKA)'
	@$(BIN)/python -m tests.benchmarks $(ARGS)

lint: setup ## Check style, types, imports and migrations
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	@$(MANAGE_OFFLINE) makemigrations --check --dry-run

messages: setup ## Collect new text into the Russian catalogue
	$(NEED) gettext
	@$(MANAGE_OFFLINE) makemessages --locale ru --no-location --no-obsolete \
		--extension html,txt,py --ignore tests --ignore docs --ignore constraints.txt
	msgcat --sort-output $(CATALOG) --output-file $(CATALOG)

demo-packages:
	$(NEED) postgresql '$(KAFKA)'

# systemd provides systemd-analyze, and prometheus provides promtool.
test-packages:
	$(NEED) '' 'postgresql $(KAFKA) chromium firefox-esr gettext nginx systemd prometheus'

.venv/pyvenv.cfg: .python-version
	@$(PYTHON) -c 'import ensurepip' || { echo 'Vestnik needs $(PYTHON) with its venv module. If yours is elsewhere: make PYTHON=PATH' >&2; exit 1; }
	$(PYTHON) -m venv --clear .venv

# Installing also compiles the translations.
$(INSTALLED): .venv/pyvenv.cfg pyproject.toml constraints.txt ops/deploy/build_hook.py $(wildcard $(CATALOG))
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@
