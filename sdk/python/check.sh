#!/usr/bin/env bash
# Installs the package into a fresh virtual environment, and runs the tests and the example against that copy.
# CAIN_BIN is the folder with cainnode and cainctl. Arguments go to unittest, such as -v or -k NAME.
set -euo pipefail

CAIN_BIN=$(cd "${CAIN_BIN:?set it to the folder with cainnode and cainctl}" && pwd)
export CAIN_BIN
# The tests run in another folder, so a relative path would not work.
if [[ -n ${RFC8785_VECTORS:-} ]]; then RFC8785_VECTORS=$(cd "$RFC8785_VECTORS" && pwd); fi
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# pip builds where the source is, so it gets a copy.
mkdir "$work/source"
cp -R "$here/pyproject.toml" "$here/src" "$work/source"

# A system Python that has the dependency and the build tools needs no package index.
python=${PYTHON:-/usr/bin/python3}
if "$python" -I -c 'import sys, cryptography, ensurepip, setuptools, wheel; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
	"$python" -m venv --system-site-packages "$work/venv"
	offline=(--no-index --no-build-isolation)
else
	"${PYTHON:-python3}" -m venv "$work/venv"
	offline=()
fi
"$work/venv/bin/python" -I -m pip install --quiet --disable-pip-version-check --no-cache-dir \
	${offline[@]+"${offline[@]}"} "$work/source"

cd "$work"
unset PYTHONPATH
venv/bin/python -I -c '
import cain, cryptography, importlib.metadata, pathlib, sys
package = pathlib.Path(cain.__file__).parent
assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists(), package
assert "cain/__init__.py" in map(str, importlib.metadata.files("cain-governance"))
print("Python", sys.version.split()[0], "with cryptography", cryptography.__version__)'
venv/bin/python -I -B -m unittest discover --start-directory "$here/tests" "$@"
