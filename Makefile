# Needs Python 3.11 or later and Rust 1.89 or later. Everything else goes into .venv.
PYTHON ?= python3
export VIRTUAL_ENV := $(CURDIR)/.venv
export PATH := $(VIRTUAL_ENV)/bin:$(PATH)
export PYO3_PYTHON := $(VIRTUAL_ENV)/bin/python

.PHONY: demo test lint format bench install browser

demo: install
	scmimic demo

test: lint install browser
	cargo test --release --workspace
	pytest -n 2

lint: .venv/ready
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	ruff format --check
	ruff check
	mypy

format: .venv/ready
	cargo fmt --all
	ruff check --fix-only
	ruff format

bench: install
	cargo bench --workspace
	python benches/end_to_end.py

# The reports are tested in Chromium. Without it those tests are skipped, except in CI.
browser:
	if ! command -v chromium && command -v apt-get && [ "$$(id -u)" = 0 ]; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium; fi

install: .venv/ready
	maturin develop --uv --release

.venv/ready: pyproject.toml
	test -x .venv/bin/uv || { $(PYTHON) -m venv .venv && .venv/bin/pip install --quiet uv; }
	.venv/bin/uv pip install --quiet --compile-bytecode --requirements pyproject.toml --all-extras --group test
	touch $@
