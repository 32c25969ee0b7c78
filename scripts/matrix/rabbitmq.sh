#!/usr/bin/env bash
# Runs the tests of refused messages, and of AMQP 1.0, on RabbitMQ 4, from conda-forge.
set -euo pipefail
cd "$(dirname "$0")/../.."
prefix=$(realpath build/tools)/rabbitmq-4

scripts/from_conda.sh rabbitmq-4 rabbitmq-server=4
# The programs in bin are wrappers that keep their files in the prefix, so the tests run those in sbin.
export OUTFERRY_TEST_PATH=$prefix/lib/rabbitmq/sbin PATH=$prefix/bin:$PATH
build/tools/venv/bin/pytest -q tests/matrix/test_{rabbitmq_4,amqp1_rabbitmq}.py
build/tools/venv/bin/pytest -q tests/e2e/sinks/test_{rabbitmq,shared_connection}.py \
  -k "queue or channel or forbidden or exchange or unroutable"
