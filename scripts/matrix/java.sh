#!/usr/bin/env bash
# The Java client, built by Maven, with Spring, Hibernate, jOOQ and the brokers' libraries.
set -euo pipefail
cd "$(dirname "$0")/../.."
scripts/provision.sh java
build/tools/venv/bin/pytest -q tests/matrix/test_java.py "$@"
