# shellcheck shell=bash
# Starts a registry, gives it something to answer about, and runs schemathesis. Only scripts/check-api starts it.
set -euo pipefail

if (($$ != 1)); then
  echo "error: this runs only in namespaces of its own; use scripts/check-api" >&2
  exit 1
fi
ip link set lo up
repository=$PWD
cd

exec 3< <(roster-server --data-dir data --listen 127.0.0.1:0 --plain-http 2>registry.log)
read -r _ _ url <&3
admin=$(<data/admin.token)

# send TOKEN METHOD ROUTE BODY
send() {
  curl --silent --show-error --fail --oauth2-bearer "$1" --request "$2" "$url$3" --data-binary "$4"
}

member() {
  python -c 'import json, sys; print(json.load(sys.stdin)[sys.argv[1]])' "$1"
}

send "$admin" PUT /v1/policy "@$repository/examples/organisation.yaml" >/dev/null
invite=$(send "$admin" POST /v1/invites '{"uses": 1000}' | member invite)
roster enroll "$invite" >/dev/null
roster request tracker/delete_issue --reason "To have a request" >/dev/null
ROSTER_API_INVITE=$(python -c 'import base64, sys; print(base64.urlsafe_b64decode(sys.argv[1] + "==").decode())' \
  "${invite#roster1.}" | member secret)
ROSTER_API_DEVICE=$(member token <.roster/device.json)
ROSTER_API_ADMIN=$admin
ROSTER_API_SPARE=$(roster-server admin-token --data-dir data --for spare)
export ROSTER_API_ADMIN ROSTER_API_DEVICE ROSTER_API_INVITE ROSTER_API_SPARE

run() {
  schemathesis --config-file "$repository/e2e/api/schemathesis.toml" run "$url/openapi.json" "$@"
}

# What can revoke a token comes last, or every later answer would be 401.
revoking='^DELETE /v1/(session|tokens|devices|invites)'
status=0
run --exclude-name-regex "$revoking" "$@" || status=1
run --include-name-regex "$revoking" "$@" || status=1
if grep -E 'ERROR|panicked' registry.log | tail; then
  status=1
fi
exit "$status"
