# Sourced by the scripts beside it: installs what is missing, and says so first.

cd "$(dirname "${BASH_SOURCE[0]}")/.."

# install WHAT APT_PACKAGES DNF_PACKAGES PACMAN_PACKAGES
install() {
    local as_root=sudo
    [ "$(id -u)" = 0 ] && as_root=
    if command -v apt-get >/dev/null; then
        echo "Installing $1: $2" >&2
        $as_root apt-get update -qq
        $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $2 >&2
    elif command -v dnf >/dev/null; then
        echo "Installing $1: $3" >&2
        $as_root dnf install -y -q $3 >&2
    elif command -v pacman >/dev/null; then
        echo "Installing $1: $4" >&2
        $as_root pacman -S --needed --noconfirm $4 >&2
    else
        echo "Please install $1, then run this again." >&2
        exit 1
    fi
}

command -v cc >/dev/null || install "a C compiler" build-essential gcc base-devel

PATH="$PATH:$HOME/.cargo/bin"
if ! command -v cargo >/dev/null; then
    command -v curl >/dev/null || install curl "curl ca-certificates" curl curl
    echo "Installing Rust into ~/.cargo and ~/.rustup" >&2
    curl --proto '=https' --fail --silent --show-error https://sh.rustup.rs | sh -s -- -y --no-modify-path >&2
fi

# Installs a software Vulkan driver, if the mansf that these words start finds no adapter.
ensure_adapter() {
    "$@" adapters >/dev/null 2>&1 ||
        install "a software Vulkan driver" "mesa-vulkan-drivers libvulkan1" "mesa-vulkan-drivers vulkan-loader" \
            "vulkan-swrast vulkan-icd-loader"
}

# Makes .venv, and puts it first on the PATH.
python_environment() {
    local python=python3
    # Windows has no python3, and calls the folder of programs Scripts.
    [ "${OS:-}" != Windows_NT ] || python=python
    $python -c "import ensurepip" 2>/dev/null || install Python "python3 python3-venv" python3 python
    [ -d .venv ] || $python -m venv .venv
    PATH="$PWD/.venv/bin:$PWD/.venv/Scripts:$PATH"
}

# python_packages REQUIREMENTS [PIP_OPTIONS]
python_packages() {
    python_environment
    echo "Installing $1 into .venv, where it is missing" >&2
    python -m pip install --quiet --disable-pip-version-check --no-compile -r "$@"
}

# The linters, and all that the Python tests need. With PyTorch's GPU libraries, that is about 8 GB.
test_environment() {
    python_packages tools/requirements-ci.txt
    # Of the rest, mypy needs only the types.
    python_packages tools/requirements.txt --no-deps
}
