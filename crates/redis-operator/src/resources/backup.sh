#!/bin/sh
# Writes a replica's data to /backup/backup and checks it.
# Takes the replication ID that the data must descend from, and then the client's options.
set -eu
client=$(command -v valkey-cli || command -v redis-cli)
check=$(command -v valkey-check-rdb || command -v redis-check-rdb)
export VALKEYCLI_AUTH="$REDISCLI_AUTH"
history=$1
shift

"$client" --user replication "$@" --rdb /backup/backup
"$check" /backup/backup
# A group that has just lost its data must not push out a backup from before.
case $("$client" --user replication "$@" info replication) in
  *"master_replid:$history"* | *"master_replid2:$history"*) ;;
  *)
    echo "the servers' data is not the one that this backup was scheduled for" >&2
    exit 1
    ;;
esac
