#!/usr/bin/env bats
# How recorded waits explain a GPU's idle time. All times are in milliseconds.
load helpers
load standin

# work START END [TID]: a kernel with its launch.
work() {
	awk -v start="$1" -v end="$2" -v tid="${3:-10}" 'BEGIN {
		printf "launch | %.6f | 10 | %d | %d | - | main;step | app\n", start / 1000, tid, start * 1000
		printf "kernel | %.6f | %.6f | 10 | %d | 0 | 7 | - | - | - | - | k\n",
			start / 1000, end / 1000, start * 1000
	}'
}

# ran START END STACK [TID [PID]]: a CPU sample in the middle of each millisecond.
ran() {
	awk -v start="$1" -v end="$2" -v stack="$3" -v who="${5:-10} | ${4:-10}" 'BEGIN {
		for (ms = start; ms < end; ms++)
			printf "sample | %.4f | %s | - | cpu-clock(ns) | 1 | 1000000 | %s | app\n",
				(ms + 0.5) / 1000, who, stack
	}'
}

# waited START END STACK [TID [FLAGS]]: FLAGS is the stream's DETAIL.
waited() {
	awk -v start="$1" -v end="$2" -v stack="$3" -v tid="${4:-10}" -v detail="${5:--}" 'BEGIN {
		printf "sample | %.6f | 10 | %d | - | wait(ns) | 1 | %.0f | %s | app | - | - | - | - | %s\n",
			end / 1000, tid, (end - start) * 1e6, stack, detail
	}'
}

idle() {
	stream | perfpipe correlate -q --idle | perfpipe fold --event gpu-idle
}

@test "30 ms of computing and 10 of sleep between kernels are 75% and 25%" {
	for start in 0 50 100 150; do
		work $start $((start + 10))
		ran $start $((start + 10)) 'main;synchronize'
		ran $((start + 10)) $((start + 40)) 'main;compute'
		waited $((start + 40)) $((start + 50)) 'main;nap;[sleep]'
	done | idle >got
	same "$(<got)" "app;main;compute 90000000
app;main;nap;[sleep] 30000000"
}

@test "a wait takes only its part of each gap that it spans" {
	{
		work 0 10 && work 30 40 && work 100 110
		waited 5 25 'main;fetch;[network]' && ran 25 30 'main;parse'
		waited 35 100 'main;load;[disk]'
	} | idle >got
	same "$(<got)" "app;main;fetch;[network] 15000000
app;main;load;[disk] 60000000
app;main;parse 5000000"
}

@test "a starved loop is charged to its own wait, and not to workers or parked threads" {
	{
		work 0 10 && work 110 120
		waited 10 110 'main;next_batch;[pipe]' && waited 0 120 'pool;[lock]' 11
		ran 10 110 'worker;decode' 30 30
	} | idle >got
	same "$(<got)" "app;main;next_batch;[pipe] 100000000"
}

@test "while the autograd thread has no work, a gap is charged to the Python thread" {
	{
		work 0 10 && work 60 70 11 && work 100 110
		waited 0 50 'engine;pop;[lock]' 11 && ran 50 60 'engine;backward' 11
		waited 10 30 'main;log;[disk]' 10 'p;p;m' && ran 30 50 'main;loss'
		waited 50 75 'main;backward;[lock]' 10 'p;p;m' && ran 75 100 'main;optimize'
		waited 70 110 'engine;pop;[lock]' 11
	} | idle >got
	same "$(sed 's/\[unknown\]://g' got)" "app;engine;backward 10000000
app;main;backward;[lock] 5000000
app;main;log;[disk] 20000000
app;main;loss 20000000
app;main;optimize 25000000"
}

@test "a lock that holds up a native launcher is named" {
	{ work 0 10 && work 50 60 && waited 10 50 'main;pop;[lock]'; } | idle >got
	same "$(<got)" "app;main;pop;[lock] 40000000"
}

@test "waits whose stacks were not seen explain nothing" {
	{ work 0 10 && work 50 60 && waited 0 60 '[unsampled]' && waited 40 50 'main;nap;[sleep]'; } | idle >got
	same "$(<got)" "app;main;nap;[sleep] 10000000
app;main;step;[waiting for this launch] 30000000"
}

@test "a gap in which work went unrecorded is not idle time" {
	{
		work 0 10 && work 50 60 && work 80 90 && ran 0 90 main
		echo 'range | 0.020 | 0.030 | 10 | - | [unseen GPU work]'
	} | stream | perfpipe correlate -q --with-idle | perfpipe correlate -q --idle >out.pp
	same "$(perfpipe fold --event gpu-idle out.pp)" "app;main 20000000"
	same "$(grep ^counter out.pp | cut -f 4,5 | tr '\t\n' '  ')" \
		"busy 30000000 idle 20000000 unseen 40000000 "
}

@test "a Python loop that computes and sleeps between launches has both shares within 3 points" {
	local computed slept
	need_standin
	need_perf
	PERFPIPE_LIBCUPTI=$STANDIN/libcupti.so.13 perfpipe perfrec -o out --mode both -- \
		python3 "$ROOT/tests/programs/stalling.py" "$STANDIN/libcuda.so.1" >printed
	read -r computed slept <printed
	perfpipe fold --event gpu-idle out >got
	between "$(share 'stalling.py:compute' <got | awk "{ print \$1 - $computed }")" -3 3
	between "$(share 'stalling.py:nap' <got | awk "{ print \$1 - $slept }")" -3 3
}

@test "with --cut, each side of that time has exactly its own idle time" {
	{
		work 0 10 && work 12 20 && work 60 70 && work 73 80
		waited 20 50 'main;nap;[sleep]'
	} | stream | perfpipe correlate -q --idle --cut 0.040 >out.pp
	same "$(perfpipe select --to 0.040 out.pp | perfpipe fold | total)" 22000000
	same "$(perfpipe select --from 0.040 out.pp | perfpipe fold | total)" 23000000
	same "$(perfpipe select --from 0.040 out.pp | perfpipe fold | total nap)" 10000000
}
