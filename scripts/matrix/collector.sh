#!/usr/bin/env bash
# Sends spans to the OpenTelemetry Collector's own receiver.
set -euo pipefail
cd "$(dirname "$0")/../.."
PATH=$PWD/build/tools/go/bin:$PATH

go -C tests/matrix/collector build -buildvcs=false -o "$PWD/build/collector"
go -C tests/matrix/collector vet
build/tools/venv/bin/pytest -q tests/matrix/test_collector.py "$@"
