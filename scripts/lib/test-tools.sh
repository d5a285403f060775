# shellcheck shell=bash
# Finds or fetches what the tests need, and exports where it is. Source it from the repository's root.

# shellcheck source=scripts/lib/fetch.sh
source scripts/lib/fetch.sh

# last_of PATH...: the last of them that exists, by version order.
last_of() {
  { ls -d "$@" 2>/dev/null || true; } | sort -V | tail -n 1
}

provide_postgres() {
  local server libraries
  server=$(last_of /usr/lib/postgresql/*/bin/postgres)
  if [[ -z $server ]]; then
    has_apt || fail "PostgreSQL was not found" \
      "install its server, and set ROSTER_TEST_POSTGRES_BIN to the folder that holds initdb and postgres"
    fetch_debian postgresql postgresql
    if [[ $EUID == 0 ]]; then
      # PostgreSQL refuses root, so the tests run it as `nobody`, who cannot enter root's cache.
      lent=$(mktemp -d /tmp/roster-postgresql.XXXXXX)
      trap 'rm -rf "$lent"' EXIT
      cp -R "$fetched/." "$lent"
      chmod -R a+rX "$lent"
      fetched=$lent
    fi
    server=$(last_of "$fetched"/usr/lib/postgresql/*/bin/postgres)
    [[ -n $server ]] || fail "apt gave no PostgreSQL server" "apt-get install --reinstall postgresql"
    for libraries in "$fetched"/{usr/,}lib/*-linux-*; do
      [[ ! -d $libraries ]] || export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$libraries
    done
  fi
  export ROSTER_TEST_POSTGRES_BIN=${server%/*}
}

provide_faketime() {
  ROSTER_TEST_FAKETIME=$(last_of /usr/lib{,64,/*}/{,lib}faketime/libfaketimeMT.so.1)
  if [[ -z $ROSTER_TEST_FAKETIME ]]; then
    has_apt || fail "libfaketime was not found" "install it, and set ROSTER_TEST_FAKETIME to its libfaketimeMT.so.1"
    fetch_debian libfaketime libfaketime
    ROSTER_TEST_FAKETIME=$(last_of "$fetched"/usr/lib/*/faketime/libfaketimeMT.so.1)
  fi
  export ROSTER_TEST_FAKETIME
}

[[ $(uname) == Linux ]] || fail "the end-to-end tests need Linux" \
  "use a Debian container, or run the others: set ROSTER_TEST_POSTGRES_BIN, then \`cargo test --workspace --exclude mcp-roster-e2e\`"
need cargo "install Rust from https://rustup.rs"
need node "install Node.js 20 or later"
need npm "install npm"

[[ -n ${ROSTER_TEST_POSTGRES_BIN:-} ]] || provide_postgres
[[ -n ${ROSTER_TEST_FAKETIME:-} ]] || provide_faketime
fetch_npm node-clients e2e/tools
export ROSTER_TEST_NODE_CLIENTS=$fetched
fetch_npm inspector e2e/inspector
export ROSTER_TEST_INSPECTOR=$fetched
fetch_pypi python-tools e2e/tools/requirements.txt
export ROSTER_TEST_VENV=$fetched
export ROSTER_TEST_DOWNLOADS=$cache/downloads
