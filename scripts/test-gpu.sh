#!/usr/bin/env bash
# Runs the GPU tests that "make build-gpu-tests" left in bin/, first without MPS
# and then with it. It needs no Go, so bin/ may come from another machine.
#
# usage: scripts/test-gpu.sh [plain|mps] [TEST-FLAG...]     (such as -test.run=Ring)
set -uo pipefail
shopt -s globstar nullglob
cd "$(dirname "$0")/.." || exit
export YALI_TEST_BIN_DIR=$PWD/bin YALI_TEST_NEED_GPU=1

run_all() {
  local binaries=(bin/gpu-tests/**/*.test) binary package status=0
  if ((${#binaries[@]} == 0)); then
    echo "test-gpu: no tests in bin/gpu-tests: run make build-gpu-tests" >&2
    return 1
  fi
  for binary in "${binaries[@]}"; do
    package=${binary#bin/gpu-tests/} package=${package%.test}
    echo "== $package"
    env -C "$package" "$PWD/$binary" -test.run=GPU -test.v -test.timeout=10m "$@" || status=1
  done
  return $status
}

case ${1-} in
plain)
  run_all "${@:2}"
  ;;
mps)
  scripts/with-mps.sh scripts/test-gpu.sh plain "${@:2}"
  ;;
*)
  echo "==== without MPS"
  run_all "$@" || exit
  echo "==== with MPS"
  scripts/test-gpu.sh mps "$@"
  ;;
esac
