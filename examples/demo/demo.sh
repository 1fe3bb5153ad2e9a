#!/bin/sh
# Drives the counter from outside, with curl and Node's WebSocket client.
# Usage: demo.sh PATH-TO-SEQNODE
set -eu
seqnode=${1:?give the path of seqnode}
here=$(dirname "$0")

command -v curl >/dev/null || { echo "the demo needs curl" >&2; exit 1; }
node --experimental-websocket --no-warnings -e WebSocket 2>/dev/null || { echo "the demo needs Node 20.10 or later" >&2; exit 1; }

dir=$(mktemp -d)
"$seqnode" dev --app counter --dir "$dir/data" --http 127.0.0.1:0 >"$dir/banner" &
cluster=$!
trap 'kill $cluster ${subscriber:-} 2>/dev/null || :; wait; rm -rf "$dir"' EXIT
trap 'exit 1' INT TERM

until addr=$(grep -so '127\.0\.0\.1:[0-9]*/v1/submit' "$dir/banner"); do
	kill -0 $cluster
	sleep 0.1
done
addr=${addr%%/*}

step() { printf '\n# %s\n' "$1"; }
run() { printf '$ %s\n%s\n' "$1" "$(eval "$1")"; }

node --experimental-websocket --no-warnings "$here/websocket.mjs" "ws://$addr/v1/topics/counter?from=1" 3 >"$dir/broadcasts" &
subscriber=$!

step "Each input gets the next seq, once it is durable on a quorum."
run "curl -sS -d '{\"delta\":5}' http://$addr/v1/submit" | tee "$dir/calls"
step "A retry with the same key gets the first answer, and is not applied again."
for _ in first retry; do
	run "curl -sS -H 'Idempotency-Key: order-1' -d '{\"delta\":10}' http://$addr/v1/submit" | tee -a "$dir/calls"
done
step "A malformed input is refused, and takes no seq."
run "curl -sS -d '{\"delta\":\"many\"}' http://$addr/v1/submit"
run "curl -sS -d '{\"delta\":-3}' http://$addr/v1/submit" | tee -a "$dir/calls"

step "Meanwhile, a WebSocket subscriber received the same bytes."
test "$(grep '^{"seq"' "$dir/calls" | uniq | wc -l)" -eq 3
wait $subscriber
subscriber=
cat "$dir/broadcasts"
grep '^{"seq"' "$dir/calls" | uniq | cmp - "$dir/broadcasts"

step "The journal has each input with its outputs, and a signed proof of it."
run "curl -sS 'http://$addr/v1/records?from=2&limit=1'"
run "curl -sS http://$addr/v1/proof/2"
