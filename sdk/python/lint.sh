#!/usr/bin/env bash
# Type-checks the package, and lints all Python: with ruff, or where that is missing with flake8.
set -euo pipefail
cd "$(dirname "$0")"

mypy --cache-dir=/dev/null src
if command -v ruff >/dev/null; then
	ruff check --no-cache --config pyproject.toml . ../../examples/python-agent
else
	flake8 --max-line-length 110 --extend-ignore E203 . ../../examples/python-agent
fi
