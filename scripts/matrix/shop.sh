#!/usr/bin/env bash
# The shop example's tests with all five consumers. `make test` leaves out those in Go and Java.
set -euo pipefail
cd "$(dirname "$0")/../.."
SHOP_CONSUMERS=all build/tools/venv/bin/pytest -q --timeout=900 tests/e2e/test_example.py "$@"
