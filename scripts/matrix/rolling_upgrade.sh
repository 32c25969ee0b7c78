#!/usr/bin/env bash
# Runs release 0.1.0 beside this version: upgrades the schema, hands over and hands back.
# OLD_OUTFERRY names a program that is already built. Otherwise the release is built from the repository's
# history, once.
set -euo pipefail
cd "$(dirname "$0")/../.."

release=5f1587d
if [[ -z ${OLD_OUTFERRY:-} ]]; then
  tree=$PWD/build/release-$release
  export OLD_OUTFERRY=$tree/build/outferry
  if [[ ! -x $OLD_OUTFERRY ]]; then
    git cat-file -e "$release^{commit}" || {
      echo "This clone lacks commit $release; run 'git fetch --unshallow', or set OLD_OUTFERRY." >&2
      exit 1
    }
    mkdir -p "$tree"
    git archive "$release" | tar -x -C "$tree"
    cmake -S "$tree" -B "$tree/build" -G Ninja --log-level=WARNING -DOUTFERRY_ALL_ADAPTERS=OFF \
      -DOUTFERRY_WITH_{POSTGRES,MYSQL,WEBHOOK}=ON
    cmake --build "$tree/build" --target outferry
  fi
fi
build/tools/venv/bin/pytest -q tests/matrix/test_rolling_upgrade.py "$@"
