# Provides the programs that the tests and benchmarks use. Source it from the top of the checkout.
# Packages from conda-forge go into .tools/, which can be deleted at any time.

TOOLS="$PWD/.tools"

missing() {
    echo "error: $1" >&2
    exit 1
}

# need_from_conda FOLDER PACKAGE...
need_from_conda() {
    folder="$TOOLS/$1"
    shift
    [ -d "$folder/conda-meta" ] && return
    command -v micromamba >/dev/null || missing "install micromamba (https://mamba.readthedocs.io), which fetches $*"
    micromamba create --yes --quiet --prefix "$folder" --channel conda-forge "$@"
}

# need_from_debian PROGRAM PACKAGE...
need_from_debian() {
    command -v "$1" >/dev/null && return
    shift
    [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null || missing "install these Debian packages, or their like: $*"
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@" >/dev/null
}

# Node 26 has GC, exnref and JSPI.
need_node() {
    need_from_conda node nodejs=26
    PATH="$TOOLS/node/bin:$PATH"
}

need_rust_for_wasm() {
    [ -d "$(rustc --print sysroot)/lib/rustlib/wasm32-unknown-unknown" ] && return
    command -v micromamba >/dev/null || missing "run: rustup target add wasm32-unknown-unknown"
    need_from_conda rust rust=1.96 rust-std-wasm32-unknown-unknown=1.96
    PATH="$TOOLS/rust/bin:$PATH"
}
