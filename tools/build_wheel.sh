#!/usr/bin/env bash
# Builds the wheel for this kind of machine into dist/. On Linux it runs wherever glibc is 2.28 or later, as on RHEL 8.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
python_packages tools/requirements-wheel.txt

python tools/make_notices.py python/mansf/THIRD_PARTY_NOTICES.txt
rm -f dist/mansf-*.whl
if [ "$(uname)" != Linux ]; then
    exec maturin build --release --out dist
fi
maturin build --release --zig --compatibility manylinux_2_28 --out dist
audit=$(auditwheel show dist/mansf-*.whl | tr '\n' ' ')
glibc=$(sed -n 's/.*following platform tag: *"manylinux_2_\([0-9]*\)_.*/\1/p' <<<"$audit")
if [ "${glibc:-99}" -gt 28 ]; then
    echo "The wheel does not meet manylinux 2.28: $audit" >&2
    exit 1
fi
