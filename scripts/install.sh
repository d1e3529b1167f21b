#!/usr/bin/env bash
# Lays out a built program under a prefix, with its manual, completions and
# scripts. "make install" and "make dist" call it, after "make manual".
#
# usage: scripts/install.sh BINARY PREFIX
set -euo pipefail

binary=$1 prefix=$2
root=$(dirname "$0")/..

# copy FROM TO FIND-TEST... installs the files under FROM that pass the tests.
copy() {
  find "$1" "${@:3}" -type f -printf '%P\n' | while read -r file; do
    install -D -m 644 "$1/$file" "$2/$file"
  done
}

install -D -m 755 "$binary" "$prefix/bin/yali-bench"
install -D -m 755 -t "$prefix/share/yali-bench/scripts" "$root"/scripts/{with-mps,sweep,ci-perf}.sh
ln -sfn ../../bin "$prefix/share/yali-bench/bin" # where those scripts look first
copy "$root/bin/share" "$prefix/share"
copy "$root" "$prefix/share/doc/yali-bench" -maxdepth 1 \( -name '*.md' -o -name 'LICENSE*' \)
copy "$root/docs" "$prefix/share/doc/yali-bench/docs"
