# shellcheck shell=bash
# Furnishes fresh namespaces, and runs one host's story in them. Only scripts/hosts starts it.
#
# The host gets an /etc, a /tmp and a home of its own, all in memory. Everything lies under /srv, since Gemini CLI
# skips a managed server whose path leads through a folder that others can write to.
set -euo pipefail

stage=$1 packages=$2 binaries=$3 node=$4 host=$5
if (($$ != 1)); then
  echo "error: this mounts over /etc, so it runs only in namespaces of its own; use scripts/hosts" >&2
  exit 1
fi

ip link set lo up
mount -t tmpfs -o mode=755 none "$stage"
mkdir "$stage"/{bin,home,project,tmp,packages,suite}
mount --bind -o ro "$packages" "$stage/packages"
mount --bind -o ro e2e/hosts "$stage/suite"
for program in roster roster-server; do
  touch "$stage/bin/$program"
  mount --bind -o ro "$binaries/$program" "$stage/bin/$program"
done
ln -s "$node" "$stage/bin/node"
mount --rbind "$stage" /srv
[[ $node == /tmp/* ]] || mount -t tmpfs none /tmp
mount -t tmpfs -o mode=755 none /etc
echo "root:x:0:0::/srv/home:/bin/bash" >/etc/passwd
echo "root:x:0:" >/etc/group
echo "127.0.0.1 localhost" >/etc/hosts

cd /srv/project
# Not `exec`: this shell stays the first process, and reaps the orphans.
env -i HOME=/srv/home TMPDIR=/srv/tmp PATH=/srv/bin:/usr/bin:/bin LANG=C.UTF-8 node /srv/suite/story.mjs "$host"
exit
