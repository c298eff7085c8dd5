#!/usr/bin/env bats
# doctor.
load helpers

@test "where perf can record, doctor passes and covers each subject" {
	need_perf
	run -0 perfpipe doctor
	for subject in "ok       perf " "ok       trial " "ok       sampler " " events " " CUDA "; do
		contains "$output" "$subject"
	done
	lacks "$output" $'\033'
}

@test "a perf that does not work fails the check, with what to change" {
	PERFPIPE_PERF=/no/such/perf run -1 perfpipe doctor
	contains "$output" "FAILED   perf            /no/such/perf"
	contains "$output" "-> install linux-perf"
}

@test "an ordinary user is told which setting limits them" {
	need_perf
	[ "$(</proc/sys/kernel/perf_event_paranoid)" = 2 ] || skip "perf_event_paranoid is not 2"
	as_ordinary_user
	run -0 "${AS_USER[@]}" "$TREE/bin/perfpipe" doctor
	contains "$output" "time in the kernel is counted, but has no frames"
	contains "$output" "sysctl kernel.perf_event_paranoid=0"
}

@test "where perf is refused, doctor says that CPU timers will record, and passes" {
	run -0 "$PROGRAMS/host" refuse_perf perfpipe doctor
	contains "$output" "limited  permission      perf cannot sample your own processes"
	contains "$output" "limited  sampler         a command is sampled from within, by CPU timers"
	contains "$output" "ok       trial "
}

@test "a libcupti that cannot be loaded is named" {
	[ -e "$BUILD/lib/perfpipe/libperfpipe_cupti.so" ] || skip "the injection library is not built"
	PERFPIPE_LIBCUPTI=/no/such/libcupti.so run perfpipe doctor
	contains "$output" "limited  CUPTI           /no/such/libcupti.so"
}
