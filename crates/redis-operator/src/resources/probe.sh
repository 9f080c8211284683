#!/bin/sh
# The probes and the stop hook of a server. The client exits with 0 on an error reply, so its output decides.
client=$(command -v valkey-cli || command -v redis-cli)
read -r REDISCLI_AUTH </secret/probe-password
export REDISCLI_AUTH VALKEYCLI_AUTH="$REDISCLI_AUTH"

ask() { "$client" -s /run/redis/redis.sock --user probe "$@"; }

# Sets $number to the one that follows $2 in $1.
number_after() {
  number=${1#*"$2"}
  number=${number%%[!0-9-]*}
}

ready() {
  case $(ask info persistence) in *loading:1*) return 1 ;; esac
  info=$(ask info replication)
  case $info in
    *master_sync_in_progress:1*) return 1 ;;
    *role:master* | *master_link_status:up*) return 0 ;;
  esac
  # A failover is no reason to stop reads. -1 means that it has never had a master.
  number_after "$info" master_link_down_since_seconds:
  [ "${number:--1}" -ge 0 ] && [ "$number" -lt 30 ]
}

# Succeeds once the master in $info has a replica at offset $1.
replicated() {
  rest=$info
  while [ "$rest" != "${rest#*,offset=}" ]; do
    number_after "$rest" ,offset=
    [ "$number" -lt "$1" ] || return 0
    rest=${rest#*,offset=}
  done
  return 1
}

stop() {
  case $(ask info replication) in *role:master*) ;; *) return 0 ;; esac
  # The operator hands over to a replica, and makes this server follow that one.
  for _ in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15; do
    case $(ask info replication) in
      *master_link_status:up* | *role:master*connected_slaves:0*) return 0 ;;
    esac
    sleep 1
  done
  # It has not, so acknowledge nothing more, and let a replica take what was acknowledged.
  ask client pause 60000 write
  number_after "$(ask info replication)" master_repl_offset:
  last=$number
  for _ in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15; do
    info=$(ask info replication)
    case $info in *role:master*) ;; *) return 0 ;; esac
    ! replicated "$last" || return 0
    sleep 1
  done
}

case $1 in
  alive) [ -n "$(ask ping)" ] ;;
  ready) ready ;;
  stop) stop ;;
esac
