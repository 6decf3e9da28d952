#!/usr/bin/env bash
# Sets up this machine and runs `mansf demo`, passing on any arguments.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
cargo build --locked --release
ensure_adapter cargo run --quiet --release --
cargo run --quiet --release -- demo "$@"
