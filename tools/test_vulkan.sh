#!/usr/bin/env bash
# Runs the tests under the Vulkan validation layers, and again without optional features. Any message of the layers
# stops the test that caused it. VK_ICD_FILENAMES picks the driver.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
cargo build --locked
ensure_adapter cargo run --quiet --
export VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation VK_LAYER_SETTINGS_PATH=$PWD/tools

if [[ $(VK_LOADER_DEBUG=layer cargo run --quiet -- adapters 2>&1) != *"Insert instance layer"*KHRONOS_validation* ]]; then
    echo "Please install the Vulkan validation layers, then run this again." >&2
    exit 1
fi
# A device that is only said to be lost is still at work when it is torn down.
cargo test --locked --no-fail-fast -- --skip a_lost_device
# Timestamps are optional too, and these need them.
MANSF_PORTABLE=1 cargo test --locked --no-fail-fast -- --skip a_lost_device --skip profile --skip naga_validates --skip tuning_is
