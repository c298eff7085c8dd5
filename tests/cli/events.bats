#!/usr/bin/env bats
# What an event measures, and which events are shown as one.
load helpers

# samples < "TIME PID EVENT WEIGHT STACK": an expanded stream. A leaf named sys_* is the kernel's.
samples() {
	awk -v OFS='\t' '{ print "sample", $1, $2, $2, "-", $3, 1, $4, $5, "app", "-", "-", "-", "-",
		$5 ~ /^sys_/ ? "k" : "-" }' | stream
}

@test "a stream states each event's kind, which is derived where it is missing" {
	local event
	for event in 'cpu-clock:uhppp(ns)' 'cpu_atom/cycles/P(count)' 'task-clock/period=9/u(ns)' \
		'offcpu-time(ns)' 'gpu(ns)' 'gpu-idle(ns)' 'gpu-wait(ns)' 'gpu-alloc(bytes)' 'energy(uJ)' \
		'page-faults:u(count)' 'sched:sched_switch(count)' 'lock(ns,wait)' 'x(ns,future)'; do
		echo "1.0 1 $event 1 f"
	done | samples | perfpipe select >all.pp
	same "$(awk -F'\t' '$1 == "event" { printf "%s ", $5 }' all.pp)" \
		'cpu cpu cpu wait gpu gpu-idle gpu-wait memory energy other other wait future '
	contains "$(perfpipe expand all.pp)" 'lock(ns,wait)'
}

@test "the two PMUs of a hybrid CPU are one view, and a full name still selects one" {
	samples >hybrid.pp <<-'END'
		1.000 7 cpu_atom/cycles/P(count) 5 start
		1.001 7 cpu_core/cycles/P(count) 10 grind
		1.002 7 cpu_atom/cycles/P(count) 5 grind
	END
	same "$(perfpipe fold hybrid.pp 2>&1)" $'app;grind 15\napp;start 5'
	same "$(perfpipe fold -e cpu_core/cycles/P hybrid.pp)" 'app;grind 10'
	same "$(perfpipe fold --compat hybrid.pp 2>/dev/null)" $'app;grind 5\napp;start 5'
	contains "$(perfpipe top hybrid.pp)" 'cycles: 20 in 3 samples'
}

@test "user and kernel halves of a clock add up, and so do the clocks of different runs" {
	samples >in.pp <<-'END'
		1.000 7 cpu-clock:u(ns) 1 f
		1.001 7 cpu-clock:k(ns) 2 sys_read
		1.002 8 cpu-clock:uhppp(ns) 4 f
		900.0 7 task-clock(ns) 8 f
	END
	same "$(perfpipe fold in.pp 2>&1)" $'app;f 13\napp;sys_read 2'
	contains "$(perfpipe top in.pp)" 'CPU: 15 ns'
}

@test "two clocks that sampled the same time count once" {
	samples >in.pp <<-'END'
		1.000 7 cpu-clock:u(ns) 10 f
		1.000 7 task-clock(ns) 11 f
		1.001 7 cpu-clock:u(ns) 10 f
		1.001 7 task-clock(ns) 11 f
		1.002 7 task-clock(ns) 11 sys_read
	END
	same "$(perfpipe fold in.pp)" $'app;f 20\napp;sys_read 11'
	same "$(perfpipe fold -e task-clock in.pp)" $'app;f 22\napp;sys_read 11'
	contains "$(perfpipe top in.pp)" 'CPU: 31 ns'
}

@test "CPU time is the default wherever it comes, and wall adds waiting to it" {
	samples >in.pp <<-'END'
		1.000 7 page-faults(count) 100 touch
		1.001 7 wait(ns) 30 nap
		1.002 7 cpu-clock(ns) 10 f
	END
	same "$(perfpipe fold in.pp 2>/dev/null)" 'app;f 10'
	same "$(perfpipe fold -e wall in.pp)" $'app;f 10\napp;nap 30'
	contains "$(perfpipe top -e wall in.pp)" 'Running and waiting: 40 ns'
}

@test "a real recording of two clocks and page faults gives the CPU time once" {
	need_perf
	perf_record -e page-faults,cpu-clock,task-clock -F 999 -g -o perf.data -- "$PROGRAMS/split"
	perfpipe report -o out perf.data >summary 2>&1
	local one all
	one=$(perfpipe read perf.data | perfpipe fold -e cpu-clock | total)
	all=$(total <out/profile.folded)
	between "$all" $((one * 95 / 100)) $((one * 105 / 100))
}
