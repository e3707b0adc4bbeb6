#!/usr/bin/env bash
# Tries what a release ships, outside the checkout: tests/release/check.sh [CHECK ...]. All checks run by default.
#
#   PYTHON         makes the clean environments
#   NEWEST_PYTHON  runs the test suite on the newest packages; PYTEST_ADDOPTS can narrow it
#   PILOT          real counts with a cell_type column
#
# Needs maturin, mypy and uv, as in .venv, and actionlint and qemu-x86_64.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
all_checks=(workflow wheel stubs portable newest crate sdist git_url)
python=${PYTHON:-python3}
pilot=$(realpath -m "${PILOT:-${SCMIMIC_SHARED:-$root/../shared}/data/pbmc3k_10x.h5ad}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH VIRTUAL_ENV PYO3_PYTHON
export CARGO_TARGET_DIR=$root/target/check-release
cd "$scratch"

# Builds share their compiled dependencies, but never scmimic itself.
forget_build() {
    cargo clean --quiet --manifest-path "$root/Cargo.toml" --release -p scmimic -p scmimic-bindings
}

build_wheel() {
    test -d dist && return
    forget_build
    (cd "$root" && maturin build --release --locked --strip --out "$scratch/dist")
}

# The environment $1, with the requirement $2. Only a build from source gets the tools on PATH.
install() {
    "$python" -m venv "$1"
    PATH=${3:-$scratch/$1/bin} "$1/bin/pip" install --quiet --no-compile --no-cache-dir "$2"
}

run_as_user() {
    local -x PATH=$scratch/$1/bin
    scmimic demo --output "$1/demo"
    test -s "$1/demo/report.html"
    scmimic fit "$pilot" --cell-type cell_type --seed 0 -o "$1/pilot.scmimic"
    scmimic simulate "$1/pilot.scmimic" --n-cells 1000 --seed 0 -o "$1/cells.h5ad"
}

install_wheel() {
    test -d wheel && return
    build_wheel
    install wheel "$(echo dist/*.whl)"
}

# The environment $1, of the interpreter $2, with the wheel and the newest of all that the tests need.
install_for_tests() {
    build_wheel
    uv venv --quiet --python "$2" "$1"
    # numba comes first, or else a NumPy that is too new for it brings an old numba that sets no limit.
    uv pip install --quiet --python "$1" numba "$(echo dist/*.whl)[dask,r,scanpy]" --group "$root/pyproject.toml:test"
    "$1/bin/python" --version
    uv pip list --quiet --python "$1" | grep -E '^(anndata|numpy|pandas|scanpy|scipy) '
}

check_workflow() {
    actionlint "$root"/.github/workflows/*.yml
}

check_wheel() {
    install_wheel
    run_as_user wheel
}

check_stubs() {
    install_wheel
    cp "$root/tests/release/typed_user.py" .
    mypy --strict --python-executable wheel/bin/python typed_user.py
    wheel/bin/python typed_user.py
}

# Nehalem has no AVX or FMA, and the emulator stops a program that uses them. These tests compare with known answers.
check_portable() {
    install_for_tests portable "$python"
    local tests=(
        test_quantiles.py
        test_thin.py
        test_factor.py::test_recovers_means_dispersions_correlations_and_sizes
        test_marginals.py::test_known_parameters_are_recovered
        test_positions.py::test_known_curves_and_dispersions_are_recovered
        test_scdesign.py::test_counts_have_the_stated_means_and_library_sizes
        test_simulate.py::test_an_exact_total_keeps_the_dispersion
        test_simulate.py::test_scdesign2_recovers_and_reproduces_correlations
        test_zeros.py::test_each_scheme_takes_the_counts_that_it_should
    )
    PYTEST_ADDOPTS='' qemu-x86_64 -cpu Nehalem portable/bin/python -m pytest -p no:cacheprovider --timeout 1200 \
        "${tests[@]/#/$root/tests/}"
}

check_newest() {
    install_for_tests newest "${NEWEST_PYTHON:?name the interpreter of the newest Python}"
    newest/bin/python -m pytest -p no:cacheprovider "$root/tests"
}

check_crate() {
    install_wheel
    wheel/bin/scmimic fit "$pilot" --cell-type cell_type --seed 0 -o python.scmimic
    # The program below is the build that cargo would otherwise verify with.
    cargo package --manifest-path "$root/Cargo.toml" -p scmimic --locked --allow-dirty --no-verify --target-dir packed
    mkdir crate && tar -xf packed/package/*.crate -C crate --strip-components 1
    cargo new --quiet --vcs none program
    cp "$root/tests/release/crate_user.rs" program/src/main.rs
    cp crate/Cargo.lock program
    cargo add --quiet --manifest-path program/Cargo.toml --path crate
    cargo run --release --manifest-path program/Cargo.toml -- python.scmimic
}

check_sdist() {
    (cd "$root" && maturin sdist --out "$scratch/source")
    forget_build
    install sdist "$(echo source/*.tar.gz)" "$PATH"
    run_as_user sdist
}

# It installs the last commit, without uncommitted changes.
check_git_url() {
    forget_build
    install git_url "git+file://$root@$(git -C "$root" rev-parse HEAD)" "$PATH"
    run_as_user git_url
}

checks=("${@:-${all_checks[@]}}")
for check in "${checks[@]}"; do
    echo "== $check"
    "check_$check"
done
echo "Passed: ${checks[*]}"
