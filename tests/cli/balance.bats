#!/usr/bin/env bats
# balance, on recordings made by hand. Times are in milliseconds.
load helpers

# charge PID COMM MS [KERNEL-MS]
charge() {
	echo "sample | - | $1 | - | - | cpu-time(ns) | 1 | $(($3 - ${4:-0}))000000 | user or unknown | $2"
	echo "sample | - | $1 | - | - | cpu-time(ns) | 1 | $((${4:-0} * 1000000)) | kernel | $2"
}

charges() {
	mkdir -p out
	stream >out/cpu-time.pp
}

# sample PID COMM MS [EVENT]
sample() {
	echo "sample | 1.0 | $1 | $1 | - | ${4:-cpu-clock(ns)} | 1 | ${3}000000 | work | $2"
}

balanced() {
	stream | perfpipe balance --strict out | perfpipe fold | sed 's/000000$//'
}

@test "each process gets what it was charged beyond its samples" {
	{ charge 1 long 1000 && charge 2 brief 300 && charge - '[others]' 50; } | charges
	same "$(sample 1 long 900 | balanced)" "[others];[unsampled] 50
brief;[unsampled] 300
long;[unsampled] 100
long;work 900"
}

@test "the kernel's part is named only where the kernel was not sampled" {
	charge 1 app 10000 4000 | charges
	same "$(sample 1 app 5000 'cpu-clock:u(ns)' | balanced)" "app;[unsampled kernel time] 4000
app;[unsampled] 1000
app;work 5000"
	same "$(sample 1 app 5900 'cpu-clock:u(ns)' | balanced)" $'app;[unsampled kernel time] 4100\napp;work 5900'
	same "$(sample 1 app 5000 | balanced)" $'app;[unsampled] 5000\napp;work 5000'
}

@test "a process that was lucky with its samples does not inflate the total" {
	{ charge 1 lucky 4 && charge 2 a 4 && charge 3 b 4 && charge - '[others]' 8; } | charges
	same "$({ sample 1 lucky 10 && sample 9 unlisted 8; } | balanced)" "a;[unsampled] 1
b;[unsampled] 1
lucky;work 10
unlisted;work 8"
}

@test "nothing is added within 1%, to other events, twice, or without cpu-time.pp" {
	charge 1 app 1000 | charges
	same "$(sample 1 app 995 | balanced)" "app;work 995"
	same "$(sample 1 app 7 'cycles(count)' | stream | perfpipe balance out | grep -c ^sample)" 1
	same "$(sample 1 app 500 | stream | perfpipe balance out | perfpipe balance out | grep -c ^sample)" 2
	rm out/cpu-time.pp
	same "$(sample 1 app 500 | balanced)" "app;work 500"
	run -1 perfpipe balance no-such-directory </dev/null
}

@test "time that two clocks sampled counts once, and waiting not at all" {
	charge 1 app 1000 | charges
	same "$({ sample 1 app 600 && sample 1 app 600 'task-clock(ns)' && sample 1 app 900 'wait(ns)'; } |
		balanced)" $'app;[unsampled] 400\napp;work 600'
}

@test "a damaged cpu-time.pp is a loss, and costs no sample" {
	mkdir out
	printf '#perfpipe 99\n' >out/cpu-time.pp
	run -3 --separate-stderr perfpipe balance --strict out < <(sample 1 app 5 | stream)
	same "$(perfpipe fold <<<"$output" 2>/dev/null)" "app;work 5000000"
}
