#!/usr/bin/env bash
# Installs packages from conda-forge into build/tools/FOLDER, unless it already has exactly these.
#   scripts/from_conda.sh FOLDER PACKAGE[=VERSION]...
set -euo pipefail
prefix=$(realpath "$(dirname "$0")/..")/build/tools/${1:?name a folder}
shift

[[ -f $prefix/installed && $(<"$prefix/installed") == "$*" ]] && exit
if ! command -v micromamba >/dev/null; then
  echo "This needs $*. Put micromamba on the PATH, and it will be installed from conda-forge." >&2
  exit 1
fi
echo "Installing from conda-forge into build/tools: $*"
rm -rf "$prefix"
micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
echo "$*" >"$prefix/installed"
