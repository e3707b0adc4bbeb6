# Needs Python 3.11 or later and Rust 1.89 or later. Everything else goes into .venv.
PYTHON ?= python3
export VIRTUAL_ENV := $(CURDIR)/.venv
export PATH := $(VIRTUAL_ENV)/bin:$(PATH)
export PYO3_PYTHON := $(VIRTUAL_ENV)/bin/python

.PHONY: demo test lint format bench check-release fuzz install browser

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

# For a part of it: make bench ARGS="simulate --quick". ARGS=--help lists the choices.
bench: install
	python benches/run.py $(ARGS)

# Slow. The script says what it needs, and ARGS chooses among its checks.
check-release: .venv/ready
	PYTHON=$(PYTHON) tests/release/check.sh $(ARGS)

# Needs `cargo install --locked cargo-fuzz`. The corpus starts as the saved test models, packed and unpacked.
FUZZ_SECONDS ?= 600
fuzz:
	mkdir -p fuzz/corpus/load
	for model in tests/models/*; do tail -c +13 $$model | gunzip > fuzz/corpus/load/$${model##*/}; done
	cargo fuzz run --sanitizer none load fuzz/corpus/load tests/models -- \
		-max_total_time=$(FUZZ_SECONDS) -max_len=20000 -timeout=10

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
