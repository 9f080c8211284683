#!/bin/sh
# Starts a server on its volume, from the newer of its append-only log and its snapshot.
# Left alone, a server with "appendonly yes" reads only the log, even one that is missing or stale.
# Takes the server's arguments. The operator recognises the messages of "unreadable".
set -eu
{
  IFS= read -r keeps_log
  IFS= read -r snapshot
  IFS= read -r log
  IFS= read -r folder
} <"${0%/*}/data-files"
snapshot=./$snapshot
# Before Redis 7 a log is one file. Since then it is a folder of files, which a manifest lists.
single=./$log
parts=./$folder/$log
server=$(command -v valkey-server || command -v redis-server)

unreadable() {
  echo "Cannot load the append-only log: $1" >&2
  exit 1
}

# The operator gives this order only while the master holds the data. Each order is obeyed once.
set_aside() {
  aside=set-aside-$1
  [ ! -e "$aside/complete" ] || return 0
  for earlier in set-aside-*; do
    [ "$earlier" = "$aside" ] || rm -rf "$earlier"
  done
  mkdir -p "$aside"
  for file in "$snapshot" "$single" "./$folder"; do
    [ ! -e "$file" ] || mv "$file" "$aside/"
  done
  : >"$aside/complete"
  echo "The data files were moved to $PWD/$aside"
}

# Prints the second of the log's last write, or 0 if there is no log.
log_written() {
  newest=0
  set -- "$single"
  # Redis 6.2 makes an empty file when the log is turned on, and fills it later.
  [ -s "$single" ] || set --
  # Without a manifest, a base is from a first rewrite that did not finish.
  [ ! -e "$parts.manifest" ] || set -- "$@" "$parts" "$parts".*.base.* "$parts".*.incr.aof
  for file; do
    [ -e "$file" ] || continue
    written=$(stat -c %Y "$file")
    [ "$written" -le "$newest" ] || newest=$written
  done
  echo "$newest"
}

# Prints the second at which the snapshot was begun, or 0 if it does not say.
# Its modification time is later, and so would hide the writes that only the log has.
snapshot_begun() {
  # The header has the word "ctime", the byte c2, and four bytes with the lowest first.
  begun=$(od -An -v -tx1 -N128 "$snapshot" | tr -d ' \n' |
    sed -n 's/.*056374696d65c2\(..\)\(..\)\(..\)\(..\).*/0x\4\3\2\1/p')
  begun=$((${begun:-0}))
  # A replica's snapshot may come from a master whose clock is ahead.
  ended=$(stat -c %Y "$snapshot")
  echo $((begun < ended ? begun : ended))
}

# Fails on a log that the server would load in part, or not at all, without a word.
check_log() {
  for file in "$parts".*.incr.aof; do
    [ ! -s "$file" ] || grep -qs 'type i' "$parts.manifest" || unreadable "its manifest is incomplete"
  done
  [ -e "$parts.manifest" ] || return 0
  for file in "$parts".*.base.rdb; do
    [ -s "$file" ] || [ ! -e "$file" ] || unreadable "its base file is empty"
  done
  case $("$server" --version) in *" v=6."*) unreadable "it is in a newer format" ;; esac
}

[ -z "${SET_ASIDE:-}" ] || set_aside "$SET_ASIDE"

if [ "$keeps_log" = yes ]; then
  check_log
  written=$(log_written)
  if [ -e "$snapshot" ] && { [ "$written" = 0 ] || [ "$(snapshot_begun)" -gt "$written" ]; }; then
    # The operator turns the log on before the server takes writes, which writes it anew.
    set -- "$@" --appendonly no
  else
    set -- "$@" --appendonly yes
  fi
fi

# The official images' entrypoints drop root, and load the bundled modules.
exec "$(command -v bundle-docker-entrypoint.sh || command -v docker-entrypoint.sh || echo "$server")" "$@"
