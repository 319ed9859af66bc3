#!/bin/sh
# Install the wheel into a clean environment outside the checkout, and use it there. The security
# linter on PyPI shares our folder `bandit`, so each must work beside the other and after it is gone.
# ARGS go to each run. ARGS="--solver zf --links all" spares the minute of compiling.
set -eu

checkout=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1

run() {
    echo "== cran-opt run, $1"
    venv/bin/cran-opt run --set learning.slots=2 ${ARGS:-} --quiet --out "$1"
    test -s "$1/trials.csv"
}

"${PYTHON:-python3}" -m venv venv
venv/bin/pip wheel --no-deps --wheel-dir dist "$checkout"
venv/bin/pip install --no-compile dist/*.whl
run alone
venv/bin/cran-opt init study.toml
for package in formulations bandit cran_opt; do
    ls venv/lib/*/site-packages/$package/py.typed
    diff -r -x __pycache__ "$checkout/$package" venv/lib/*/site-packages/$package
done

venv/bin/pip install --no-compile bandit
run beside-the-linter
echo 'print("nothing to report")' > clean.py
venv/bin/bandit --quiet clean.py

venv/bin/pip uninstall --yes bandit
run after-the-linter
# With our solver, the first run compiled it and the others loaded it. That must not change a bit.
cmp alone/trials.csv beside-the-linter/trials.csv
cmp alone/trials.csv after-the-linter/trials.csv

echo "== the linter, after cran-opt"
venv/bin/pip install --no-compile bandit
venv/bin/pip uninstall --yes cran-opt
venv/bin/bandit --quiet clean.py
echo "The wheel works."
