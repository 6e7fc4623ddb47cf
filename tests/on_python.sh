#!/usr/bin/env bash
# Runs pytest at one end of what pyproject.toml allows, with Python from conda-forge: tests/on_python.sh oldest -q tests
#   oldest   the first Python, and the first minor version of each library that Precedent itself needs
#   newest   the latest Python, and the locked libraries
set -euo pipefail
cd "$(dirname "$0")/.."
end=$1 folder="$PWD/.cache/python-$1"
shift
case $end in
    oldest) version=3.11.0 ;;
    newest) version=3.14 ;;
    *) echo "Give oldest or newest." >&2 && exit 2 ;;
esac

constraints() {
    [[ $end == oldest ]] || { cat requirements.lock && return; }
    floors=$(sed -nE '/^dependencies/,/^]/ s/^  "([a-z0-9.-]+)>=([0-9]+\.[0-9]+).*/\1==\2.*/p' pyproject.toml)
    echo "$floors"
    # The locked import-linter needs a later rich.
    grep -vE "^(import-linter|$(cut -d= -f1 <<<"$floors" | paste -sd'|'))==" requirements.lock
}

if ! cat tests/on_python.sh pyproject.toml requirements.lock | cmp -s - "$folder/.installed"; then
    if ! command -v micromamba >/dev/null; then
        echo "The tests did not run under Python $version, because micromamba is missing." >&2
        [[ -z "${CI:-}" ]]
        exit
    fi
    rm -rf "$folder"
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "python=$version" pip
    constraints >"$folder/constraints.txt"
    "$folder/bin/python" -m pip install --quiet --disable-pip-version-check --root-user-action ignore --no-compile \
        --constraint "$folder/constraints.txt" --editable ".[all,dev]"
    cat tests/on_python.sh pyproject.toml requirements.lock >"$folder/.installed"
fi
"$folder/bin/python" -m pytest -p no:cacheprovider "$@"
