#!/usr/bin/env bash
# Runs a command under a private CUDA MPS daemon, so that ranks that share a GPU
# run at the same time and not in turns. It passes signals on, always stops the
# daemon, and exits with the command's code. Inside another with-mps.sh, or with
# $CUDA_MPS_PIPE_DIRECTORY naming a live daemon, it only runs the command.
#
# usage: scripts/with-mps.sh COMMAND [ARG...]
set -uo pipefail

readonly control=nvidia-cuda-mps-control

fail() {
  echo "with-mps.sh: $2" >&2
  exit "$1"
}

tell_daemon() { timeout -s KILL 10 "$control" <<<"$1" &>/dev/null; }

# The daemon takes the servers down with it, once their clients have gone.
stop_daemon() {
  trap '' INT TERM HUP QUIT
  local pid
  pid=$(cat "$dir/pipe/$control.pid" 2>/dev/null)
  if ! tell_daemon quit && [[ $pid =~ ^[1-9][0-9]*$ ]]; then
    echo "with-mps.sh: the MPS daemon does not answer; killing process $pid" >&2
    pkill -KILL -P "$pid"
    kill -KILL "$pid"
  fi
  rm -rf "$dir"
}

pass_on() {
  received=$1
  [[ -n $child ]] || return
  kill -s "$1" -- "-$child" 2>/dev/null || kill -s "$1" "$child" 2>/dev/null
}

(($# > 0)) || fail 2 "usage: with-mps.sh COMMAND [ARG...]"
command -v "$control" >/dev/null ||
  fail 1 "$control is not on PATH; it comes with the NVIDIA driver's compute utilities"
if [[ -n ${CUDA_MPS_PIPE_DIRECTORY-} ]] && tell_daemon get_server_list; then
  exec "$@"
fi

dir=$(mktemp -d -t yali-mps.XXXXXX) || exit
export CUDA_MPS_PIPE_DIRECTORY=$dir/pipe CUDA_MPS_LOG_DIRECTORY=$dir/log
trap stop_daemon EXIT
mkdir "$dir/pipe" "$dir/log" || exit
"$control" -d </dev/null &>"$dir/start.log" ||
  fail 1 "cannot start the MPS daemon: $(cat "$dir/start.log" "$dir"/log/* 2>/dev/null)"
# The daemon has applied this, and renumbers the GPUs for its clients.
unset CUDA_VISIBLE_DEVICES

child='' received=''
for signal in INT TERM HUP QUIT; do
  # shellcheck disable=SC2064 # each trap names its own signal
  trap "pass_on $signal" "$signal"
done
# A session of its own keeps Ctrl-C from reaching the command twice, which would
# make mpirun give up on its ranks. Background jobs ignore two signals unless reset.
(
  trap - INT QUIT
  exec setsid "$@"
) <&0 &
child=$!
[[ -z $received ]] || pass_on "$received"

# A signal ends the wait early; waiting again gives the command's own code.
while true; do
  received=''
  wait "$child"
  code=$?
  [[ -n $received ]] || exit "$code"
done
