#!/usr/bin/env bash
set -euo pipefail
build/tools/venv/bin/mypy --strict clients/python/src

# In a copy that can see the libraries in build/tools, so that the checkout needs no node_modules.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ln -s "$PWD/build/tools/node/node_modules" "$work"
cp -r clients/typescript/{src,build.js,package.json,tsconfig.json,eslint.config.js} "$work"
cd "$work"
node build.js
# This imports the client by name, which now leads to what was just built.
cp "$OLDPWD"/examples/shop/notification.ts src
node_modules/.bin/tsc --noEmit
node_modules/.bin/eslint --max-warnings 0 src
