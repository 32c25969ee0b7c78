#!/usr/bin/env bash
# Installs and upgrades the Helm chart against a real Kubernetes control plane on loopback. Needs root.
set -euo pipefail
cd "$(dirname "$0")/../.."
tools=$(realpath build/tools)
PATH=$tools/go/bin:$PATH

scripts/from_conda.sh control-plane kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16
scripts/from_conda.sh helm-3 kubernetes-helm=3.19.0
scripts/from_conda.sh helm-4 kubernetes-helm=4.2.0
go -C tests/matrix/helm/crds run -buildvcs=false . >"$tools/control-plane/monitoring-crds.yaml"

"$tools/venv/bin/pytest" -q tests/matrix/helm "$@"
