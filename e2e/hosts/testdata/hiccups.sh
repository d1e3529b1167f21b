#!/bin/bash
# Runs in front of hosts of one rank each. It starts a soak, and then does each HICCUP for 200 ms,
# notes it in the file LOG with its time, and interrupts the soak after the last. A hiccup is one of:
#
#   freeze:A   stops the rank of hostA
#   unplug:A   takes hostA's link down
#   mute:A     has the switch drop hostA's packets, while its link stays up
#   sever:A:B  loses what hostA and hostB send each other
#
# usage: hiccups.sh LOG "HICCUP..." COMMAND [ARG...]
log=$1 hiccups=$2
shift 2
said=$TMPDIR/said

# Only this job's processes are in the namespace.
pid() { grep -lszx "OMPI_COMM_WORLD_RANK=$(($1 - 1))" /proc/[0-9]*/environ | cut -d / -f 3; }
lose() { echo "on-host host$1 ip neighbour replace 10.99.0.$2 lladdr 02:00:00:00:00:01 nud permanent dev eth0"; }
find() { echo "on-host host$1 ip neighbour del 10.99.0.$2 dev eth0"; }
await() { until (($(grep -c "^$1: " "$said") >= $2)) || ((SECONDS > $3)); do sleep 0.05; done; }

: >"$said"
"$@" 2>"$said" &
await soak 1 120
for hiccup in $hiccups; do
  IFS=: read -r kind a b <<<"$hiccup"
  case $kind in
  freeze) on="kill -STOP $(pid "$a")" off="kill -CONT $(pid "$a")" ;;
  unplug) on="ip link set host$a down" off="ip link set host$a up" ;;
  mute) on="bridge link set dev host$a state 0" off="bridge link set dev host$a state 3" ;;
  sever) on="$(lose "$a" "$b"); $(lose "$b" "$a")" off="$(find "$a" "$b"); $(find "$b" "$a")" ;;
  esac
  sleep "0.$((RANDOM % 300 + 300))"
  stalls=$(grep -c '^stall: ' "$said")
  eval "$on"
  echo "$hiccup $EPOCHREALTIME" >>"$log"
  sleep 0.2
  eval "$off"
  await stall $((stalls + 1)) $((SECONDS + 10))
done
kill -INT "$(pid 1)"
wait
cat "$said" >&2
