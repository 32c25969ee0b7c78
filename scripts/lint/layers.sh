#!/usr/bin/env bash
set -euo pipefail
build/tools/venv/bin/python scripts/lint/layers.py src
