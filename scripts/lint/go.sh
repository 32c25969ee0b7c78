#!/usr/bin/env bash
# scripts/matrix/go.sh vets the modules that need the brokers' libraries.
set -euo pipefail
PATH=$PWD/build/tools/go/bin:$PATH
export CGO_ENABLED=1 CC=gcc GOFLAGS='-buildvcs=false -tags=libsqlite3'

unformatted=$(git ls-files -z '*.go' | xargs -0 gofmt -d)
[[ -z $unformatted ]] || { echo "$unformatted" && exit 1; }
for module in clients/go{,/outferrypgx,/outferrygorm} tests/e2e/clients/agents/go bench/go tests/pubsub; do
  go -C "$module" vet ./...
done
staticcheck=$PWD/build/tools/staticcheck/staticcheck
for module in clients/go{,/outferrypgx,/outferrygorm}; do
  (cd "$module" && "$staticcheck" -checks all ./...)
done
build/tools/venv/bin/mypy --strict packaging/go/build.py
