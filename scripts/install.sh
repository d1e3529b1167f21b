#!/usr/bin/env bash
# Lays out a built program under a prefix, with its manual, completions and
# scripts. "make install" and "make dist" call it, after "make manual".
#
# usage: scripts/install.sh BINARY PREFIX
set -euo pipefail
shopt -s nullglob

binary=$1 prefix=$2
root=$(dirname "$0")/..

install -D -m 755 "$binary" "$prefix/bin/yali-bench"
install -D -m 755 -t "$prefix/share/yali-bench/scripts" "$root"/scripts/{with-mps,sweep,ci-perf}.sh
install -D -m 644 -t "$prefix/share/doc/yali-bench" "$root"/*.md "$root"/LICENSE*
find "$root/docs" -type f -printf '%P\n' | while read -r file; do
  install -D -m 644 "$root/docs/$file" "$prefix/share/doc/yali-bench/docs/$file"
done
find "$root/bin/share" -type f -printf '%P\n' | while read -r file; do
  install -D -m 644 "$root/bin/share/$file" "$prefix/share/$file"
done
