#!/usr/bin/env bash
# `up DIR [CORES...]` starts sccache's scheduler and two of its servers on loopback. CORES are the servers' processors, as taskset
# takes them. `down DIR` stops them. A client then needs `source DIR/client.env`.
#
# It needs root, bubblewrap, and `cargo install sccache --features dist-server`.
set -euo pipefail
action=$1 folder=$(realpath -m "$2") cores=("${@:3}")
port=${FARM_PORT:-10600}

if [[ $action == down ]]; then
    (source "$folder/client.env" && sccache --stop-server >/dev/null) || true
    kill $(cat "$folder"/*.pid) 2>/dev/null || true
    rm -f "$folder"/*.pid
    exit
fi

secret() { od -An -N16 -tx1 /dev/urandom | tr -d ' \n'; }
client_token=$(secret) server_token=$(secret)
mkdir -p -m 700 "$folder"
start() {
    SCCACHE_NO_DAEMON=1 SCCACHE_LOG=info "${@:2}" --config "$folder/$1.toml" >"$folder/$1.log" 2>&1 &
    echo $! >"$folder/$1.pid"
}

cat >"$folder/scheduler.toml" <<EOT
public_addr = "127.0.0.1:$port"
client_auth = { type = "token", token = "$client_token" }
server_auth = { type = "token", token = "$server_token" }
EOT
start scheduler sccache-dist scheduler
# A server that finds no scheduler waits for long before it tries again.
sleep 1

for number in 1 2; do
    cat >"$folder/server$number.toml" <<EOT
public_addr = "127.0.0.1:$((port + number))"
scheduler_url = "http://127.0.0.1:$port"
scheduler_auth = { type = "token", token = "$server_token" }
cache_dir = "$folder/toolchains$number"
builder = { type = "overlay", build_dir = "$folder/build$number", bwrap_path = "$(command -v bwrap)" }
EOT
    start server$number taskset -c "${cores[number - 1]:-0-$(($(nproc) - 1))}" sccache-dist server
done

cat >"$folder/client.toml" <<EOT
[dist]
scheduler_url = "http://127.0.0.1:$port"
auth = { type = "token", token = "$client_token" }
cache_dir = "$folder/client-toolchains"
EOT
printf 'export %q\n' "SCCACHE_CONF=$folder/client.toml" "SCCACHE_DIR=$folder/client-cache" "SCCACHE_SERVER_UDS=$folder/socket" \
    CUDA_BUILD_LAUNCHER=sccache >"$folder/client.env"

source "$folder/client.env"
for _ in {1..60}; do
    # The client's server is stopped again, so that a build starts it with its own processors.
    sccache --dist-status | grep -q '"num_servers":2' && exec sccache --stop-server >/dev/null
    sleep 1
done
echo "the servers have not come up; see the logs in $folder" >&2
exit 1
