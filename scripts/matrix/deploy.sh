#!/usr/bin/env bash
# Checks the service, the container files and the other shells' completion, as far as can be without an engine.
set -euo pipefail
cd "$(dirname "$0")/../.."
scripts/provision.sh deploy
tools=$(realpath build/tools)
scripts/from_conda.sh compose docker-compose
if [[ ! -x $tools/kubernetes/bin/kubernetes-validate ]]; then
  /usr/bin/python3 -m venv "$tools/kubernetes"
  "$tools/kubernetes/bin/pip" install --quiet --disable-pip-version-check kubernetes-validate==1.37.0
fi

"$tools/compose/bin/docker-compose" --file deploy/compose.yaml config --quiet
"$tools/kubernetes/bin/kubernetes-validate" --strict deploy/kubernetes.yaml
"$tools/venv/bin/pytest" -q tests/matrix/test_packaging.py
