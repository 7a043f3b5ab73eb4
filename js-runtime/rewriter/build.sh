#!/bin/sh
# Compiles the rewriter to wasm, for build.mjs.
set -eu
cd "$(dirname "$0")/../.."
. scripts/tools.sh

need_rust_for_wasm
# Paths of this machine would otherwise end up in the package, in the messages of assertions.
RUSTFLAGS="--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=cargo" \
    cargo build --locked --ignore-rust-version --package wasm-asyncify-npm --profile npm \
    --target wasm32-unknown-unknown --target-dir target/npm
