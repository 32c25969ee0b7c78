#!/usr/bin/env bash
# Runs the Kafka sink against three nodes, through new topics, elections and the loss of a node.
set -euo pipefail
cd "$(dirname "$0")/../.."
build/tools/venv/bin/pytest -q -s tests/matrix/test_kafka_cluster.py
