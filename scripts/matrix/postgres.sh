#!/usr/bin/env bash
# Runs the PostgreSQL and CDC tests on the oldest and the newest version, from conda-forge.
set -euo pipefail
cd "$(dirname "$0")/../.."
pytest=(build/tools/venv/bin/pytest -q)

for version in ${POSTGRES_VERSIONS:-14 18}; do
  prefix=$(realpath build/tools)/postgres-$version
  scripts/from_conda.sh "postgres-$version" "postgresql=$version"
  "$prefix/bin/postgres" --version
  export OUTFERRY_TEST_PATH=$prefix/bin
  tests=(tests/e2e/postgres tests/e2e/cdc)
  ((version < 17)) || tests+=(tests/matrix/test_{failover_slots,transaction_timeout}.py)
  "${pytest[@]}" "${tests[@]}"
  "${pytest[@]}" tests/e2e/conformance -k "postgres or cdc"
done
