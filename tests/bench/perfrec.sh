#!/bin/bash
# perfrec: the time that it adds to perf's, short programs, and the cost of a long run.
# shellcheck source=helpers.bash
. "${BASH_SOURCE[0]%/*}/helpers.bash"

# perf with the flags that make it quickest to start and to end.
perf='perfpipe perf record -q -N --no-bpf-event -e cpu-clock -g -o peer.data'
! $perf --buildid-mmap true 2>/dev/null || perf+=' --buildid-mmap'
RUNS=15 measure "$perf -- '$PROGRAMS/split' 0"
peer=$WALL
figure "perf record of an empty program" "$(calc "$peer * 1000")" ms
for graph in fp dwarf; do
	RUNS=15 measure "perfpipe perfrec --force -o perfrec.out --call-graph $graph -- '$PROGRAMS/split' 0"
	figure "added by perfrec --call-graph $graph" "$(calc "($WALL - $peer) * 1000")" ms '<=' 50
done

for graph in fp dwarf; do
	found=0
	for _ in {1..100}; do
		perfpipe perfrec --force -o perfrec.out --call-graph $graph -- "$PROGRAMS/split" 0.002
		own=$(perfpipe read --no-inline perfrec.out/perf.data | perfpipe fold | grep -c hot_) || true
		found=$((found + (own > 0)))
	done
	figure "2 ms runs with samples in their own code, $graph" $found "of 100" '>=' 100
done

for graph in fp dwarf; do
	perfpipe perfrec --force -o perfrec.out --call-graph $graph -- "$PROGRAMS/split" 25
	perfpipe read --no-inline perfrec.out/perf.data >perfrec.pp
	figure "samples in a 25 s run, $graph" "$(grep -c ^sample perfrec.pp)" ""
	figure "  their weight" "$(perfpipe fold perfrec.pp | awk '{ ns += $NF } END { printf "%.2f", ns / 1e9 }')" s
	figure "  their file" "$(calc "$(stat -c %s perfrec.out/perf.data) / 2 ^ 20")" MiB
done
