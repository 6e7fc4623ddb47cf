#!/usr/bin/env bash
# Installs the Lambda runtime's version of Python from conda-forge, in .cache/python, unless the machine has it.
set -euo pipefail
version=3.12
folder="$(cd "$(dirname "$0")/../.." && pwd)/.cache/python"

PYENV_VERSION=$version "python$version" -c "" 2>/dev/null && exit
if ! command -v micromamba >/dev/null; then
    echo "Python $version was not installed, because micromamba is missing. The layers' tests will not run." >&2
    exit
fi
micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "python=$version"
