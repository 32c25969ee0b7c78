#!/bin/sh
# Writers on SQLite beside work on a million rows, which takes too long for `make test`.
set -eu
cd "$(dirname "$0")/../.."

build/tools/venv/bin/pytest -q tests/matrix/test_sqlite_writers.py "$@"
