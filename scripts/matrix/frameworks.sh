#!/bin/sh
# Has three frameworks write their own outbox tables, which the relay must read with no mapping.
set -eu
cd "$(dirname "$0")/../.."
tools=build/tools/frameworks

scripts/provision.sh frameworks
[ -d "$tools/venv" ] || /usr/bin/python3 -m venv "$tools/venv"
"$tools/venv/bin/pip" install --quiet --disable-pip-version-check -r tests/matrix/frameworks/requirements.txt
cp tests/matrix/frameworks/package.json "$tools"
npm --prefix "$tools" install --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel=error
php -l tests/matrix/frameworks/symfony_writer.php
build/tools/venv/bin/pytest -q tests/matrix/test_frameworks.py "$@"
