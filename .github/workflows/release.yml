# Builds and tries the wheels and the sdist. A version tag also publishes them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --strip --out dist
          manylinux: auto
      - name: Run the demo from the wheel, outside the checkout
        run: |
          python -m pip install dist/*.whl
          cd "$RUNNER_TEMP"
          scmimic demo
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.os }}
          path: dist

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.x"
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: Run the demo from the sdist, on the newest Python
        run: |
          python -m pip install dist/*.tar.gz
          cd "$RUNNER_TEMP"
          scmimic demo
      - uses: actions/upload-artifact@v4
        with:
          name: dist-source
          path: dist

  publish:
    if: github.ref_type == 'tag'
    needs: [wheel, sdist]
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
