#!/usr/bin/env bash
# The npm and Go programs of the benchmark and the tests. Go is checked only where `make bench-peers` has built it,
# since fetching and compiling its modules takes minutes.
set -euo pipefail
NODE_PATH=build/tools/node/node_modules build/tools/node/node_modules/.bin/eslint \
  --config scripts/lint/console.eslint.cjs --global Buffer,console,process,require --max-warnings 0 \
  bench/field/node bench/node tests/e2e/clients/agents/node tests/matrix/{frameworks,typescript}

[[ -x build/tools/watermill ]] || exit 0
PATH=$PWD/build/tools/go/bin:$PATH
diff bench/field/watermill/main.go <(gofmt bench/field/watermill/main.go)
CGO_ENABLED=0 go -C bench/field/watermill vet
