#!/usr/bin/env bash
# Sets up this machine, and runs the Rust tests and the Python tests. Arguments go to Rust's test runner, such as
# --include-ignored.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
test_environment

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# An unoptimised wheel shares all of its compiled crates with the Rust tests, as long as those run with --workspace.
maturin build --profile dev --auditwheel skip --out "$scratch"
pip install --quiet --disable-pip-version-check --force-reinstall --no-deps "$scratch"/mansf-*.whl
ensure_adapter mansf

# The tests fill the cores by running side by side, so more of lavapipe's threads would only take turns.
export LP_NUM_THREADS=${LP_NUM_THREADS:-2}
# Most of their time is lavapipe compiling kernels, which is much faster without LLVM's optimiser.
export GALLIVM_PERF=${GALLIVM_PERF-nopt}

check_python() {
    local status=0
    ruff format --check || status=1
    ruff check || status=1
    mypy || status=1
    python -m mypy.stubtest mansf._core || status=1
    pytest --quiet || status=1
    return $status
}

# These leave most cores idle, so they run beside the Rust tests, and report after them.
check_python >"$scratch/python.log" 2>&1 &
status=0
cargo test --locked --workspace --no-fail-fast -- "$@" || status=1
wait $! || status=1
cat "$scratch/python.log"
exit $status
