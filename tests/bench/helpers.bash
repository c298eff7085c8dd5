# shellcheck shell=bash
# What the benchmarks share. Each works in $BENCH_DIR, where its inputs are kept between runs.
set -euo pipefail
ROOT=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)
export ROOT BUILD=${BUILD:-$ROOT/build}
export PATH=$BUILD/bin:$ROOT/build/test-tools/bin:$PATH LC_ALL=C
export PROGRAMS=$BUILD/tests/programs BENCH_DIR=${BENCH_DIR:-$BUILD/bench}
mkdir -p "$BENCH_DIR"
cd "$BENCH_DIR"

# recording fp|dwarf: makes fp.data or dwarf.data, on which the speed targets are stated.
recording() {
	local options=(-F 7999 -g)
	[ ! -e "$1.data" ] || return 0
	[ "$1" = fp ] || options=(-F 999 --call-graph dwarf)
	[ "$(id -u)" = 0 ] || options+=(--user-callchains)
	perfpipe perf record -q -N -o "$1.draft" -e cpu-clock "${options[@]}" -- \
		sh "$ROOT/tests/bench/workloads/cpu_workload.sh" "$1"
	mv "$1.draft" "$1.data"
}

# measure COMMAND: the best wall time of $RUNS runs of a shell command goes in $WALL (seconds), and
# the peak memory of its largest process in $PEAK (MiB).
# shellcheck disable=SC2034 # The callers read both.
measure() {
	local run start kib best=
	for ((run = 0; run < ${RUNS:-3}; run++)); do
		start=${EPOCHREALTIME/./}
		command time -f %M -o peak.txt bash -o pipefail -c "$1" >/dev/null 2>stderr.txt || {
			cat stderr.txt >&2
			return 1
		}
		start=$((${EPOCHREALTIME/./} - start))
		[ -n "$best" ] && [ "$best" -le $start ] || best=$start
	done
	kib=$(tail -n 1 peak.txt)
	WALL=$(calc "$best / 1e6") PEAK=$(calc "$kib / 1024")
}

# against_release STAGE: how many times as fast `STAGE | fold` is as that of $BASELINE, if it is set.
# The two take turns, since the machine's speed drifts by more than they differ.
against_release() {
	local ours ratios=()
	[ -n "${BASELINE:-}" ] || return 0
	for _ in {1..15}; do
		RUNS=1 measure "perfpipe $1 | perfpipe fold"
		ours=$WALL
		RUNS=1 measure "'$BASELINE' $1 | '$BASELINE' fold"
		ratios+=("$(calc "$WALL / $ours")")
	done
	figure "  speed against release 0.1.0" "$(printf '%s\n' "${ratios[@]}" | sort -n | sed -n 8p)" \
		times '>=' 1.3
}

calc() {
	awk "BEGIN { printf \"%.3f\\n\", $1 }"
}

# figure WHAT VALUE UNIT ['>=' or '<=' TARGET]
figure() {
	local verdict=
	if [ $# -gt 3 ]; then
		verdict=$(awk "BEGIN { print ($2 $4 $5 ? \"met\" : \"MISSED\") }")
		verdict="target $4 $5: $verdict"
	fi
	printf '%-58s %10s %-10s %s\n' "$1" "$2" "$3" "$verdict"
}
