#!/usr/bin/env bash
# Runs the plain SQL of docs/writing-events.md from JDBC, Go, ActiveRecord and Doctrine.
set -euo pipefail
cd "$(dirname "$0")/../.."
scripts/provision.sh recipes
build/tools/venv/bin/pytest -q tests/matrix/sql/test_sql_recipes.py "$@"
