#!/bin/bash
# read | fold beside perf script alone and samply, if that is on PATH, and read's memory as the file
# grows. BASELINE is the `perfpipe` of release 0.1.0, to compare with.
# shellcheck source=helpers.bash
. "${BASH_SOURCE[0]%/*}/helpers.bash"

# repeated FILE TIMES: the recording with its records repeated, as a killed perf would leave it.
repeated() {
	local start size i
	read -r start size < <(od -An -t u8 -j 40 -N 16 "$1")
	head -c 48 "$1"
	head -c 8 /dev/zero
	dd if="$1" iflag=skip_bytes,count_bytes skip=56 count=$((start - 56)) status=none
	for ((i = 0; i < $2; i++)); do
		dd if="$1" iflag=skip_bytes,count_bytes bs=1M skip="$start" count="$size" status=none
	done
}

declare -A times_perf=([fp]=12 [dwarf]=10) times_samply=([fp]=7 [dwarf]=3)

# beside_peers fp|dwarf [--no-inline]
beside_peers() {
	local what="$1${2:+ $2}" perf_wall perf_peak ours
	RUNS=1 measure "perfpipe perf script ${2:-} -i $1.data"
	perf_wall=$WALL perf_peak=$PEAK
	figure "perf script, $what" "$WALL" s
	measure "perfpipe read ${2:-} $1.data | perfpipe fold"
	ours=$WALL
	figure "read | fold, $what" "$ours" s
	figure "  speed against perf script" "$(calc "$perf_wall / $ours")" times '>=' "${times_perf[$1]}"
	figure "  peak memory of read or fold" "$PEAK" MiB '<=' "$perf_peak"
	against_release "read ${2:-} $1.data"
	# samply looks up no inlined functions while it imports.
	if [ -n "${2:-}" ] && command -v samply >/dev/null; then
		measure "samply import --save-only -o samply.json $1.data"
		rm samply.json
		figure "  speed against samply import ($WALL s)" "$(calc "$WALL / $ours")" times \
			'>=' "${times_samply[$1]}"
	fi
}

# growth fp|dwarf
growth() {
	local short_wall short_peak
	repeated "$1.data" 1 >repeated.data
	measure "perfpipe read --no-inline repeated.data"
	short_wall=$WALL short_peak=$PEAK
	repeated "$1.data" 10 >repeated.data
	RUNS=1 measure "perfpipe read --no-inline repeated.data"
	rm repeated.data
	figure "read of ten times the length, $1: time" "$(calc "$WALL / $short_wall")" times '<=' 11
	figure "read of ten times the length, $1: memory" "$(calc "$PEAK / $short_peak")" times '<=' 1.2
}

for kind in fp dwarf; do
	recording $kind
	beside_peers $kind --no-inline
	beside_peers $kind
	growth $kind
done
