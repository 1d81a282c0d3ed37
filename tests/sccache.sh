#!/usr/bin/env bash
# Installs the sccache and the Redis that the tests of the shared cache need, and prints the folder to put on PATH for them.
set -euo pipefail
home=$(realpath -m "$(dirname "$0")/../target/sccache")
[[ -x $home/bin/sccache ]] || cargo install --quiet --debug --locked --root "$home" sccache@0.19.0 --no-default-features --features redis
command -v redis-server >/dev/null || { apt-get update -qq && apt-get install -qy --no-install-recommends redis-server; } >&2
echo "$home/bin"
