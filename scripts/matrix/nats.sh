#!/usr/bin/env bash
# Runs the NATS sink's atomic batches against a current server.
set -euo pipefail
cd "$(dirname "$0")/../.."
scripts/provision.sh nats
OUTFERRY_TEST_PATH=$(realpath build/tools/nats) build/tools/venv/bin/pytest -q tests/matrix/test_nats_batches.py
