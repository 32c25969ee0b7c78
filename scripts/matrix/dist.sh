#!/usr/bin/env bash
# Proves the tarball, the wheel, the npm package and the image in minimal Debian roots, which takes root.
# Then runs the adapters' own tests on the portable build, whose libraries are newer than Debian's.
set -euo pipefail
cd "$(dirname "$0")/../.."
tools=$(realpath build/tools)
make image
scripts/provision.sh roots mysql

for suite in bullseye forky; do
  [[ ! -d $tools/debian-$suite ]] || continue
  rm -rf "$tools/debian-partial"
  # An older debootstrap has no script under a newer release's name.
  debootstrap --variant=minbase "$suite" "$tools/debian-partial" "${DEBIAN_MIRROR:-}" sid >/dev/null
  mv "$tools/debian-partial" "$tools/debian-$suite"
done
scripts/from_conda.sh installers --relocate-prefix /opt/installers python=3.12 pipx uv nodejs

OUTFERRY_TEST_PATH=$tools/mysql/server "$tools/venv/bin/pytest" -q tests/matrix/dist
TEST_OUTFERRY=$PWD/build/portable/bundle/bin/outferry "$tools/venv/bin/pytest" -q -n 3 --dist loadfile \
  tests/e2e/{sinks,clouds,admin/test_{api,guards,metrics}.py,{postgres,mysql}/test_connecting.py,test_schemas.py}
