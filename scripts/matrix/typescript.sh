#!/usr/bin/env bash
# The TypeScript client with Prisma, Drizzle, Knex, TypeORM, Kysely, postgres.js and the brokers' libraries.
set -euo pipefail
cd "$(dirname "$0")/../.."
tests/matrix/typescript/install.sh
PATH=$PWD/build/tools/typescript/node/bin:$PATH build/tools/venv/bin/pytest -q tests/matrix/test_typescript.py "$@"
