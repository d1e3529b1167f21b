#!/usr/bin/env bash
# A CI performance job: record a baseline on a good commit, then check later
# commits against it. Give both the same sweep flags.
#
#   scripts/ci-perf.sh record BASELINE [yali-bench flags]
#   scripts/ci-perf.sh check BASELINE ARTEFACTS [yali-bench flags]
#
# record writes run-N.json into the folder BASELINE, replacing those already there
# only if every run succeeds. check writes result.json, result.csv, report.html,
# junit.xml and summary.md into the folder ARTEFACTS, appends the summary to
# $GITHUB_STEP_SUMMARY, and exits with the gate's code. With no baseline it fails.
#
#   RUNS        the runs in a baseline (default: 5)
#   LAUNCHER    a command to start the ranks, such as "srun -n 8" (default: none)
#   YALI_BENCH  the program (default: ../bin/yali-bench, or else the one on PATH)
set -euo pipefail

bench=${YALI_BENCH:-$(PATH="$(dirname "$0")/../bin:$PATH" command -v yali-bench || echo yali-bench)}
read -ra launcher <<<"${LAUNCHER:-}"

usage() {
  echo "usage: $0 record BASELINE [yali-bench flags]" >&2
  echo "       $0 check BASELINE ARTEFACTS [yali-bench flags]" >&2
  exit 2
}

record() {
  local baseline=$1 runs=${RUNS:-5} run
  shift
  if [[ ! $runs =~ ^[1-9][0-9]*$ ]]; then
    echo "ci-perf.sh: RUNS=$runs is not a positive whole number" >&2
    exit 2
  fi
  mkdir -p "$baseline"
  # Beside the baseline and not in /tmp, since rank 0 may run on another host.
  staging=$(mktemp -d "$baseline/.recording.XXXXXX")
  trap 'rm -rf "$staging"' EXIT
  for ((run = 1; run <= runs; run++)); do
    "${launcher[@]}" "$bench" "$@" -J "$staging/run-$run.json"
  done
  rm -f "$baseline"/run-*.json
  mv "$staging"/run-*.json "$baseline"
}

check() {
  local baseline=$1 artefacts=$2 status=0 name outputs=()
  shift 2
  mkdir -p "$artefacts"
  for name in result.json result.csv report.html junit.xml summary.md; do
    rm -f "$artefacts/$name" # an earlier job's must not be published as this one's
    outputs+=(-J "$artefacts/$name")
  done
  "${launcher[@]}" "$bench" "$@" --baseline "$baseline" "${outputs[@]}" || status=$?
  if ((status != 0)); then
    printf '\n**yali-bench failed with exit code %d.** The job log has the reason.\n' "$status" >>"$artefacts/summary.md"
  fi
  if [[ -n ${GITHUB_STEP_SUMMARY:-} ]]; then
    cat "$artefacts/summary.md" >>"$GITHUB_STEP_SUMMARY"
  fi
  return "$status"
}

if [[ ${1:-} == record && $# -ge 2 && $2 != -* ]]; then
  record "${@:2}"
elif [[ ${1:-} == check && $# -ge 3 && $2 != -* && $3 != -* ]]; then
  check "${@:2}"
else
  usage
fi
