# shellcheck shell=bash
# What the tests of perfrec share.
load helpers

setup() {
	common_setup
	need_perf
	unset RANK SLURM_PROCID OMPI_COMM_WORLD_RANK PMI_RANK PMIX_RANK
	STARTED=()
}

teardown() {
	touch "$BATS_TEST_TMPDIR/stop"
	if [ ${#STARTED[@]} != 0 ]; then
		kill -KILL "${STARTED[@]}" || true
		wait "${STARTED[@]}" || true
	fi 2>/dev/null
	[ -z "${CGROUP:-}" ] || eventually rmdir "$CGROUP"
}

# start COMMAND...: in the background, with its pid in $PID.
start() {
	"$@" 3>&- &
	PID=$!
	STARTED+=("$PID")
}

# eventually COMMAND...: waits up to a minute for it to succeed.
eventually() {
	local deadline=$((SECONDS + 60))
	until "$@" 2>/dev/null; do
		[ $SECONDS -lt $deadline ] || {
			echo "never succeeded: $*" >&2
			return 1
		}
		sleep 0.02
	done
}

# folded DIR [FOLD-OPTION...]: the CPU samples of a recording.
folded() {
	local file
	for file in "$1"/perf*.data; do
		perfpipe read --no-inline "$file"
	done | perfpipe refine "$1" | perfpipe fold "${@:2}"
}

# has_samples FILE REGEX
has_samples() {
	[ "$(perfpipe read --no-inline "$1" | perfpipe fold | total "$2")" -gt 0 ]
}

# label DIR KEY: each value.
label() {
	awk -F'\t' -v key="$2" '$1 == "label" && $3 == key { print $4 }' "$1/recording.pp"
}

# wrap_perf < SCRIPT: $PERFPIPE_PERF becomes that bash script, and then the real perf.
wrap_perf() {
	{
		echo '#!/bin/bash'
		cat
		printf 'unset PERFPIPE_PERF\nexec %q perf "$@"\n' "$BUILD/bin/perfpipe"
	} >wrapped-perf
	chmod +x wrapped-perf
	export PERFPIPE_PERF=$PWD/wrapped-perf
}

need_system_wide() {
	[ "$(id -u)" = 0 ] || [ "$(</proc/sys/kernel/perf_event_paranoid)" -le 0 ] ||
		skip "may not record the whole system"
}

# make_cgroup NAME: a new cgroup, with its directory in $CGROUP.
make_cgroup() {
	local top
	top=$(awk '$3 == "cgroup2" && !v1 { top = $2 }
		$3 == "cgroup" && $4 ~ /perf_event/ { top = v1 = $2 } END { print top }' /proc/mounts)
	mkdir "${top:-/nonexistent}/$1" 2>/dev/null || skip "cannot make a cgroup"
	CGROUP=$top/$1
}

# build_without_frame_pointers: ./lean, which is split as a distribution would build it.
build_without_frame_pointers() {
	need cc
	[ "$(uname -m)" = x86_64 ] || skip "DWARF stacks are unwound on x86-64 only"
	cc -O2 -fomit-frame-pointer "$ROOT/tests/programs/split.c" -o lean
}
