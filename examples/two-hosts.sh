#!/usr/bin/env bash
# Two hosts, a fork and a refused stale edit, all in a temporary directory.
# ANCHORAGE_BIN may name a directory with both programs; otherwise they are built.
set -euo pipefail
work=$(mktemp -d)
bin=${ANCHORAGE_BIN:-$work/bin}
[ -x "$bin/coordinator" ] || (cd "$(dirname "$0")/.." && go build -o "$bin/" ./cmd/...)

# Each host has a directory and a state of its own.
on() { (cd "$work/$1" && ANCHORAGE_HOME="$work/$1.state" ANCHORAGE_HOST=$1 "$bin/agent-shim" "${@:2}"); }
finish() {
  for host in laptop server; do on $host detach >/dev/null 2>&1 || true; done
  kill "$coordinator" && wait "$coordinator"
  rm -rf "$work"
}

mkdir "$work/laptop" "$work/server"
mkfifo "$work/ready"
export ANCHORAGE_HOME=$work/state ANCHORAGE_ADMIN_TOKEN=example-$RANDOM$RANDOM$RANDOM
"$bin/coordinator" serve --listen 127.0.0.1:0 --log-level error >"$work/ready" &
coordinator=$!
trap finish EXIT
read -r _ ANCHORAGE_URL <"$work/ready"
export ANCHORAGE_URL
ANCHORAGE_TOKEN=$(ANCHORAGE_TOKEN=$ANCHORAGE_ADMIN_TOKEN "$bin/coordinator" token create --role agent --name fleet)
export ANCHORAGE_TOKEN

printf 'currency = "EUR"\nretries = 3\ntimeout = 30\n' >"$work/laptop/pay.toml"
on laptop attach --workspace shop >/dev/null
on server attach --workspace shop >/dev/null

anchor_of() { sed -n "s/│$1.*//p"; }

echo '# An agent reads on the laptop.'
page=$(on laptop read pay.toml --session root)
echo "$page"
anchor=$(anchor_of retries <<<"$page")

echo '# Its fork edits on the server, with the same anchor.'
on server edit pay.toml --from "$anchor" --session fork --parent root <<<'retries = 5'

echo '# The first agent has not seen that, so its own edit is refused.'
refusal=$(on laptop edit pay.toml --from "$anchor" --session root <<<'retries = 0') || echo "$refusal"

echo '# One resend, with an anchor from the refusal, lands on both disks.'
on laptop edit pay.toml --from "$(anchor_of retries <<<"$refusal")" --session root <<<'retries = 6'
on server sync
cmp "$work/laptop/pay.toml" "$work/server/pay.toml"
