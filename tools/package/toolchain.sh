# shellcheck shell=bash
# What it takes to build for a Jetson. Source it at the top of the checkout.

TARGET=aarch64-unknown-linux-gnu
# JetPack 5's.
GLIBC=2.31
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target}")
# The stable ABI needs no interpreter to build against.
export CARGO_TARGET_DIR PYO3_NO_PYTHON=1

fail() {
    echo "error: $*" >&2
    exit 1
}

# The program $1, of the Debian package $2.
require() {
    command -v "$1" >/dev/null || fail "$1 is missing; install $2"
}

has_standard_library() {
    [[ -d $(rustc --print target-libdir --target "$TARGET") ]]
}

# Puts Zig, cargo-zigbuild and the tools for wheels on the path, and adds the target to Rust.
prepare_toolchain() {
    local venv=$CARGO_TARGET_DIR/package-tools
    require cargo "Rust, with rustup"
    require python3 python3-venv
    has_standard_library || rustup target add "$TARGET" ||
        fail "Rust lacks the target $TARGET; put a Rust that has it first on PATH"
    [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement tools/package/requirements.txt
    PATH=$venv/bin:$PATH
}

# That the program or library $1 runs on GLIBC.
check_glibc() {
    local needed
    needed=$(readelf --version-info --wide "$1" | grep -oP 'Name: GLIBC_\K\S+' | sort -V | tail -n 1)
    [[ $(printf '%s\n' "$needed" "$GLIBC" | sort -V | tail -n 1) == "$GLIBC" ]] ||
        fail "${1##*/} needs glibc $needed, and not just $GLIBC; unset any linker that Cargo is given for $TARGET"
    echo "${1##*/} needs glibc $needed"
}
