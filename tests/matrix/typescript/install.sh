#!/usr/bin/env bash
# Installs the libraries of package.json in build/tools/typescript, with a Node.js that is new enough for all of them.
set -euo pipefail
cd "$(dirname "$0")/../../.."
manifest=tests/matrix/typescript/package.json
prefix=$(realpath build/tools)/typescript
cmp -s "$manifest" "$prefix/package.json.done" && exit

echo "Installing into build/tools/typescript what $manifest names"
scripts/from_conda.sh typescript/node nodejs=22
PATH=$prefix/node/bin:$PATH
cp "$manifest" "$prefix"
npm --prefix "$prefix" install --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel=error
# Against this Node's own headers, so nothing is downloaded. Optimising SQLite would take minutes.
CFLAGS='-O0 -w' CXXFLAGS='-O0 -w' npm_config_nodedir=$prefix/node \
  npm --prefix "$prefix/node_modules/better-sqlite3" run --silent build-release >/dev/null
cp "$manifest" "$prefix/package.json.done"
