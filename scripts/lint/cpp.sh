#!/usr/bin/env bash
set -euo pipefail
git ls-files -z '*.cpp' '*.hpp' | xargs -0 clang-format --dry-run --Werror
# Every unit that the build compiles. A unit includes all the files of its target.
sed -n 's/^ *"file": "\(.*\)",\{0,1\}$/\1/p' build/compile_commands.json | sort -u |
  xargs -d '\n' -P "$(nproc)" -n 1 clang-tidy -p build --quiet --extra-arg=-Wno-unknown-warning-option 2>&1 |
  { grep -v 'warnings\? generated\.$' || true; }
