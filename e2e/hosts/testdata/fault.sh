#!/bin/sh
# Runs as a rank. It gives the ranks of some hosts a YALI_FAULT, by rules such as "host3=flip-bit".
#
# usage: fault.sh "RULE..." COMMAND [ARG...]
for rule in $1; do
  [ "${rule%%=*}" != "$(hostname)" ] || export YALI_FAULT="${rule#*=}"
done
shift
exec "$@"
