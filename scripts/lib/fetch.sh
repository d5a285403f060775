# shellcheck shell=bash
# Fetches pinned tools into the user's cache, with no need for root. Source it from the repository's root.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/mcp-roster

# fail CAUSE NEXT-STEP
fail() {
  printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
  exit 1
}

# need PROGRAM NEXT-STEP
need() {
  command -v "$1" >/dev/null || fail "\`$1\` is not on PATH" "$2"
}

# once NAME INPUT COMMAND...: sets `fetched` to a folder that `COMMAND FOLDER` has filled.
# The folder is named after INPUT, so checkouts with different pins share the cache in peace.
once() {
  local name=$1 input=$2 lock
  shift 2
  fetched=$cache/$name-$(sha256sum <<<"$input" | cut -c -12)
  mkdir -p "$cache"
  exec {lock}>"$fetched.lock"
  flock "$lock"
  if [[ ! -e $fetched/.complete ]]; then
    echo "Fetching $name into $fetched" >&2
    rm -rf "$fetched"
    mkdir "$fetched"
    "$@" "$fetched" >&2
    touch "$fetched/.complete"
  fi
  exec {lock}>&-
}

# fetch_npm NAME FOLDER: the packages of FOLDER/package-lock.json.
fetch_npm() {
  once "$1" "$(cat "$2/package-lock.json")" install_npm "$2"
}

# fetch_pypi NAME FILE: a virtual environment with the hashed requirements in FILE.
fetch_pypi() {
  find_python
  once "$1" "$python $(cat "$2")" install_pypi "$2"
}

# fetch_debian NAME PACKAGE...: those packages and whatever they need that is not installed, unpacked.
fetch_debian() {
  local name=$1
  shift
  once "$name" "$* $(cat /etc/os-release)" unpack_debian "$*"
}

has_apt() {
  command -v apt-get >/dev/null && command -v dpkg-deb >/dev/null
}

# Sets `python` to an interpreter that can make environments with pip in them.
find_python() {
  need python3 "install Python 3.11 or later"
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    fail "$(python3 --version) is too old for the official MCP client" "put Python 3.11 or later first on PATH"
  # Not a version manager's wrapper, which may not work under another HOME.
  python=$(python3 -c 'import os, sys; print(os.path.realpath(sys.executable))')
  if ! "$python" -c 'from ensurepip import bootstrap' 2>/dev/null; then
    has_apt || fail "$python has no ensurepip module" "install your system's package for Python's venv and pip"
    local release=${python##*/}
    once python "$("$python" -VV)" unpack_python "$release"
    python=$fetched/usr/bin/$release
  fi
}

install_npm() {
  cp "$1/package.json" "$1/package-lock.json" "$2"
  npm ci --prefix "$2" --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error
}

install_pypi() {
  "$python" -m venv "$2"
  "$2/bin/python" -m pip install --quiet --disable-pip-version-check --require-hashes --only-binary=:all: --requirement "$1"
}

# apt keeps its lists and downloads in a private folder, and only reads the system's state.
unpack_debian() {
  local state=$2/apt packages archive
  read -ra packages <<<"$1"
  mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/settings"
  cp -R /etc/apt/apt.conf.d/. "$state/settings"
  # The system's hooks write to its own folders, which only root may do.
  echo '#clear APT::Update::Pre-Invoke; #clear APT::Update::Post-Invoke; #clear APT::Update::Post-Invoke-Success;' \
    >"$state/settings/zzz-private"
  cat >"$state/apt.conf" <<EOF
Dir::Etc::Parts "$state/settings";
Dir::State::Lists "$state/lists";
Dir::Cache "$state";
Dir::Log "$state";
Debug::NoLocking "true";
APT::Sandbox::User "$(id -un)";
EOF
  APT_CONFIG=$state/apt.conf apt-get -qq update
  APT_CONFIG=$state/apt.conf apt-get -qq install --download-only --reinstall --no-install-recommends "${packages[@]}"
  for archive in "$state"/archives/*.deb; do
    dpkg-deb --extract "$archive" "$2"
  done
  rm -rf "$state"
}

# Debian ships ensurepip apart from Python. It must lie in the standard library, so this makes a whole private Python.
unpack_python() {
  unpack_debian "$1-minimal lib$1-minimal lib$1-stdlib $1-venv python3-pip-whl python3-setuptools-whl" "$2"
  sed -i --follow-symlinks "s|'/usr/share/python-wheels|'$2/usr/share/python-wheels|" "$2/usr/lib/$1"/_sysconfigdata*.py
}
