#!/usr/bin/env bash
# Lays out a built program under a prefix, with its manual, completions, scripts
# and the names of nccl-tests' programs. "make install" and "make dist" call it,
# after "make manual".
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

# Hard links, since a caller that resolves a symbolic one would lose the name.
names=$prefix/libexec/yali-bench/nccl-tests
mkdir -p "$names"
program=$prefix/bin/yali-bench
for collective in all_reduce all_gather reduce_scatter broadcast reduce alltoall alltoallv sendrecv gather scatter hypercube; do
  for name in "$names/$collective"_perf{,_mpi}; do
    ln -fT "$program" "$name" 2>/dev/null || install -m 755 "$program" "$name" # on another file system
    program=$name
  done
done

copy "$root/bin/share" "$prefix/share"
copy "$root" "$prefix/share/doc/yali-bench" -maxdepth 1 \( -name '*.md' -o -name 'LICENSE*' \)
copy "$root/docs" "$prefix/share/doc/yali-bench/docs"
install -D -m 644 "$root/internal/judge/normal/normal.csv" "$prefix/share/yali-bench/normal.csv"

# Every script that the manual names is installed, and its path holds beside the manual.
grep -ohE 'scripts/[[:alnum:]_/-]+\.[a-z]+' "$root"/*.md "$root"/docs/*.md | sort -u | while read -r script; do
  mode=644
  if [[ -x $root/$script ]]; then mode=755; fi
  install -D -m "$mode" "$root/$script" "$prefix/share/yali-bench/$script"
done
ln -sfn ../../yali-bench/scripts "$prefix/share/doc/yali-bench/scripts"
ln -sfn ../../bin "$prefix/share/yali-bench/bin" # where the scripts look first
