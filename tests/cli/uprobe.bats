#!/usr/bin/env bats
# Launch stacks as the kernel takes them, with the stand-in CUDA driver.
load helpers

PROBES=/sys/kernel/tracing/uprobe_events

setup() {
	common_setup
	LAUNCHER=$BUILD/tests/standin/launcher
	[ -x "$LAUNCHER" ] || skip "built without CUDA's headers"
	export PERFPIPE_LIBCUPTI=$BUILD/tests/standin/libcupti.so.13
}

need_uprobes() {
	need_root
	need_perf
	[ -w $PROBES ] || skip "tracefs has no uprobes here"
}

# The kernels of each stack, from main() down to the driver.
sites() {
	perfpipe correlate --quiet --strict "$@" | perfpipe fold --count --event gpu |
		sed -E 's/.*;main;/main;/; s/;standin_.*;/;/'
}

@test "the uprobe's stacks are the in-process stacks, through either reader" {
	need_uprobes
	perfpipe run --launch-stacks uprobe -o out -- "$LAUNCHER" two-callers
	perfpipe cupti-dump out/gpu | sites >own
	same "$(<own)" "main;two_callers;first_caller;launch;tick_[g] 150
main;two_callers;second_caller;launch;tick_[g] 50"
	perfpipe cupti-dump --no-launches out/gpu >work.pp
	perfpipe parse --data out/launches.data | sites - work.pp | diff own -
	perfpipe read out/launches.data | sites - work.pp | diff own -
	sites out/profile.pp | diff own -
	lacks "$(perfpipe fold --event gpu out/profile.pp)" perfpipe_launch_marker
}

@test "they agree for threads too, as those come and go" {
	need_uprobes
	perfpipe perfrec --mode gpu --launch-stacks uprobe -o out -- "$LAUNCHER" threads 20
	perfpipe cupti-dump --no-launches out/gpu >work.pp
	same "$(perfpipe cupti-dump out/gpu | sites | total ';in_thread;launch;')" 160
	same "$(perfpipe parse --data out/launches.data | sites - work.pp | total ';in_thread;launch;')" 160
	same "$(perfpipe read out/launches.data | sites - work.pp | total ';in_thread;launch;')" 160
}

@test "no launch is missed when a thread exits with the events of another" {
	need_uprobes
	perfpipe perfrec --mode gpu --launch-stacks uprobe -o out -- "$PROGRAMS/marker_threads"
	same "$(perfpipe read --no-inline out/launches.data | grep -c ^launch)" 200
}

@test "the probe is there during the run and gone after it, as is a killed run's" {
	need_uprobes
	# shellcheck disable=SC2016 # The command's own shell expands it.
	run -137 perfpipe perfrec --mode gpu --launch-stacks uprobe -o killed -- \
		sh -c 'echo $PPID >first && kill -KILL $PPID'
	# The orphaned perf holds the probe until it has ended, so it may take a few tries.
	for _ in {1..20}; do
		# shellcheck disable=SC2016
		perfpipe perfrec --force --mode gpu --launch-stacks uprobe -o out -- \
			sh -c 'echo $PPID >second; cat $0 >during' $PROBES
		grep -q "perfpipe_$(<first)/" during || break
	done
	grep -q "perfpipe_$(<second)/launch" during
	run -1 grep -E "perfpipe_($(<first)|$(<second))/" $PROBES
}

@test "doctor's self-test shows that the probe fires" {
	need_uprobes
	run perfpipe doctor
	contains "$output" "fired with the right id 100 times in 100"
}

@test "when the probe cannot be recorded, the in-process stacks stand in" {
	PERFPIPE_PERF=/bin/false run -0 perfpipe run --mode gpu --launch-stacks uprobe -o out -- \
		"$LAUNCHER" two-callers
	contains "$output" "the in-process stacks stand in"
	[ ! -e out/launches.data ]
	same "$(perfpipe fold --count --event gpu out/profile.pp | total first_caller)" 150
}
