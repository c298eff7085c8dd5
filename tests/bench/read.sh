#!/bin/bash
# read | fold beside perf script alone, and read's memory as the file grows.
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

# beside_perf fp|dwarf [--no-inline]
beside_perf() {
	local what="$1${2:+ $2}" perf_wall perf_peak
	RUNS=1 measure "perfpipe perf script ${2:-} -i $1.data"
	perf_wall=$WALL perf_peak=$PEAK
	figure "perf script, $what" "$WALL" s
	measure "perfpipe read ${2:-} $1.data | perfpipe fold"
	figure "read | fold, $what" "$WALL" s
	figure "read | fold against perf script, $what" "$(calc "$perf_wall / $WALL")" times '>=' 6
	figure "peak memory of read or fold, $what" "$PEAK" MiB '<=' "$perf_peak"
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
	beside_perf $kind --no-inline
	beside_perf $kind
	growth $kind
done
