#!/usr/bin/env bash
# The Go client with pgx, GORM, sqlx and the brokers' libraries.
set -euo pipefail
cd "$(dirname "$0")/../.."
PATH=$PWD/build/tools/go/bin:$PATH

# Vetted here rather than by `make lint`, which would have to compile all their libraries.
for module in tests/matrix/go examples/shop/shipping; do
  go -C "$module" mod download
  CGO_ENABLED=1 CC=gcc go -C "$module" vet -tags=libsqlite3 ./...
done
build/tools/venv/bin/pytest -q tests/matrix/test_go.py "$@"
