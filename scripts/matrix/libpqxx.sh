#!/usr/bin/env bash
# The C++ client's tests with conda-forge's libpqxx 7, where Debian has 6.4. Needs micromamba.
set -euo pipefail
prefix=$PWD/build/tools/libpqxx-7
scripts/from_conda.sh libpqxx-7 libpqxx=7
# The library needs the C++ runtime that came with it.
PKG_CONFIG_PATH=$prefix/lib/pkgconfig LDFLAGS="-L$prefix/lib -Wl,-rpath,$prefix/lib" \
  build/tools/venv/bin/pytest -q tests/e2e/clients/test_cpp.py -k libpqxx
