#!/bin/sh
# Runs in front of hosts. It starts a job, runs the command CUT once the job is
# busy, and waits for the processes named ENDS to end. Then it prints how long
# that took, and the job's code if mpirun was among them. It gives up on a hang
# after $HANG_TIME seconds.
#
# usage: cut.sh CUT ENDS COMMAND [ARG...]
cut=$1 ends=$2
shift 2

now() { date +%s%3N; }
alive() { grep -qsxE "$1" /proc/[0-9]*/comm; }
busy() { awk '$1 == "host2:" { exit $2 < 20e6 }' /proc/net/dev; }

"$@" &
job=$!
until busy; do
  kill -0 $job || exit
  sleep 0.1
done
sh -ec "$cut" || exit
start=$(now)
while alive "$ends"; do
  [ $(($(now) - start)) -lt $((HANG_TIME * 1000)) ] || exit
  sleep 0.1
done
echo "ended after $(($(now) - start)) ms"
if ! alive 'mpirun.*'; then
  wait $job
  echo "exit code $?"
fi
