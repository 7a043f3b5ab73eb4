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

# need_from_debian PROGRAM_OR_FILE PACKAGE...
need_from_debian() {
    if [ -e "$1" ] || command -v "$1" >/dev/null; then return; fi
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

# Without rustup's wasm target, the newest to be had is conda-forge's, which is older than `rust-version`. So the
# npm package's rewriter is built with `--ignore-rust-version`, and its code has to compile on that release too.
need_rust_for_wasm() {
    [ -d "$(rustc --print sysroot)/lib/rustlib/wasm32-unknown-unknown" ] && return
    command -v micromamba >/dev/null || missing "run: rustup target add wasm32-unknown-unknown"
    need_from_conda rust rust=1.96 rust-std-wasm32-unknown-unknown=1.96
    PATH="$TOOLS/rust/bin:$PATH"
}

need_clang() {
    need_from_debian clang-19 clang-19
    need_from_debian wasm-ld-19 lld-19
    need_from_debian llvm-symbolizer-19 llvm-19
    need_from_debian /usr/lib/wasm32-wasi/libc.a wasi-libc
    need_from_debian "$(clang-19 -print-resource-dir)/lib/wasi/libclang_rt.builtins-wasm32.a" libclang-rt-19-dev-wasm32
}

# emcc 4.0.9 wants Binaryen 123. npm has all of that but one program, for which conda-forge's 121 will do.
need_emscripten() {
    need_from_conda emscripten emscripten=4.0.9
    need_from_conda binaryen binaryen=121
    folder="$TOOLS/binaryen-for-emcc"
    [ -e "$folder/bin/wasm-emscripten-finalize" ] && return
    mkdir -p "$folder/bin"
    npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund binaryen@123
    ln -sf "$folder"/node_modules/.bin/wasm* "$TOOLS/binaryen/bin/wasm-emscripten-finalize" "$folder/bin"
}
