#!/usr/bin/env bash
# Runs the Redis sink's tests of replicas, sentinels, clusters and logins on Valkey, from conda-forge.
set -euo pipefail
cd "$(dirname "$0")/../.."
prefix=$(realpath build/tools)/valkey

scripts/from_conda.sh valkey 'valkey-server>=8'
mkdir -p "$prefix/as-redis"
ln -sf ../bin/valkey-server "$prefix/as-redis/redis-server"
OUTFERRY_TEST_PATH=$prefix/as-redis build/tools/venv/bin/pytest -q tests/e2e/sinks/test_redis{,_faults}.py \
  -k "wait or replica or sentinel or credentials or user or database"
OUTFERRY_TEST_PATH=$prefix/as-redis build/tools/venv/bin/pytest -q tests/e2e/sinks/test_redis_clusters.py
