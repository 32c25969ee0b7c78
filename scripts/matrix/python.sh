#!/usr/bin/env bash
# The Python client with Django, asyncpg, psycopg2, SQLAlchemy's other drivers, and the brokers' other libraries.
set -euo pipefail
cd "$(dirname "$0")/../.."
scripts/provision.sh python
build/tools/venv/bin/pytest -q tests/matrix/test_python_libraries.py "$@"
