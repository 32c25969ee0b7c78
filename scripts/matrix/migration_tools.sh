#!/usr/bin/env bash
# Applies what `init --print --format` writes with each migration tool, on each database.
set -euo pipefail
cd "$(dirname "$0")/../.."
scripts/provision.sh migrations
build/tools/venv/bin/pytest -q tests/matrix/sql/test_migration_tools.py "$@"
