#!/bin/sh
# Runs in front of hosts. It limits what each host receives from each other, so that
# the links and not the CPUs set the pace, and then runs a command. A rule gives the
# rate of a host ("3=50mbit") or of a link ("2-5=50mbit"), and after a comma the bytes
# that may pass at once. The last rule that fits counts.
#
# usage: shape.sh RATE "RULE..." COMMAND [ARG...]
usual=$1 rules=$2
shift 2
hosts=$(seq "$(echo "$YALI_HOSTS" | tr , '\n' | wc -l)")

for to in $hosts; do
  echo "qdisc add dev host$to root handle 1: htb"
  for from in $hosts; do
    rate=$usual
    for rule in $rules; do
      case ${rule%=*} in "$from" | "$to" | "$from-$to" | "$to-$from") rate=${rule#*=} ;; esac
    done
    case $rate in *,*) burst=${rate#*,} ;; *) burst=16k ;; esac
    echo "class add dev host$to parent 1: classid 1:$from htb rate ${rate%,*} burst $burst cburst $burst quantum 60000"
    # HTB lets a packet of any size pass on credit, and TCP's are up to 64 KiB. TBF cuts them up.
    case $rate in *,*) echo "qdisc add dev host$to parent 1:$from tbf rate ${rate%,*} burst $burst limit 8m" ;; esac
    echo "filter add dev host$to parent 1: protocol ip u32 match ip src 10.99.0.$from flowid 1:$from"
  done
done | tc -batch - || exit
exec "$@"
