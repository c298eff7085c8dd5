#!/usr/bin/env bats
load helpers

SAMPLES=$DATA/runtime

# ticks FROM TO STEP PID TID STACK [COMM]: a sample every STEP ms, that weighs as much.
ticks() {
	awk -v from="$1" -v to="$2" -v step="$3" -v pid="$4" -v tid="$5" -v stack="$6" \
		-v comm="${7:-app}" 'BEGIN {
		for (ms = from; ms < to; ms += step)
			printf "sample | %.4f | %s | %s | - | cpu-clock(ns) | 1 | %.0f | %s | %s\n",
				100 + ms / 1000, pid, tid, step * 1e6, stack, comm
	}'
}

# runtime PID [OPTION...] < FOLDED
runtime() {
	perfpipe unfold --pid "$@"
}

merged() {
	perfpipe merge-scale "$@" 2>notes | perfpipe fold --raw --count 2>/dev/null
}

@test "runtime stacks replace perf's and add up to exactly its samples" {
	ticks 0 100 10 7 7 native | stream >perf.pp
	printf 'a 1\nb 1\nc 1\n' | runtime 7 >runtime.pp
	same "$(merged perf.pp runtime.pp)" $'app;a 4\napp;b 3\napp;c 3'
	same "$(perfpipe merge-scale perf.pp runtime.pp | perfpipe fold | total)" 100000000
	same "$(<notes)" ""
}

@test "the largest remainders get the samples that are left over" {
	ticks 0 30 10 7 7 native | stream >perf.pp
	printf 'a 1\nb 4\nc 2\napp;d 1\n' | runtime 7 >runtime.pp
	same "$(merged perf.pp runtime.pp)" $'app;b 2\napp;c 1'
}

@test "a runtime stack that starts with the comm does not get it twice" {
	ticks 0 10 10 7 7 native | stream >perf.pp
	same "$(echo 'app;f 5' | runtime 7 | merged perf.pp -)" "app;f 1"
}

@test "zero perf samples keep the runtime stacks, with a note" {
	printf 'a;b 700\na;c 300\n' >python.folded
	runtime 7 --rate 50 <python.folded >runtime.pp
	: >crashed.pp
	stream </dev/null >empty.pp
	for perf in crashed.pp empty.pp; do
		merged $perf runtime.pp | diff -u python.folded -
		contains "$(<notes)" unscaled
	done
	same "$(perfpipe merge-scale empty.pp runtime.pp | perfpipe fold | total)" 20000000000
}

@test "a process that perf missed weighs as its rate says, on perf's event" {
	ticks 0 100 10 8 8 native | sed s/cpu-clock/task-clock/ | stream >perf.pp
	echo 'f 5' | runtime 7 | perfpipe merge-scale perf.pp - | perfpipe fold --event task-clock >got
	same "$(<got)" $'app;native 100000000\nf 50000000'
}

@test "against cycles, an unscaled sample weighs as perf's mean one" {
	ticks 0 20 10 8 8 native | sed 's/cpu-clock(ns) | 1 | [0-9]*/cycles(count) | 1 | 300/' | stream >perf.pp
	same "$(echo 'f 5' | runtime 7 | perfpipe merge-scale perf.pp - | perfpipe fold)" \
		$'app;native 600\nf 1500'
}

@test "an error frame goes on each of perf's stacks, or is kept alone" {
	{ ticks 0 20 10 7 7 'main;f' && ticks 20 30 10 7 7 g && ticks 0 10 10 8 8 h; } | stream >perf.pp
	echo 'app;[Profiling error: timeout] 1' | runtime 7 >failed.pp
	same "$(merged perf.pp failed.pp)" "app;[Profiling error: timeout];g 1
app;[Profiling error: timeout];main;f 2
app;h 1"
	same "$(stream </dev/null | merged - failed.pp)" "app;[Profiling error: timeout] 1"
}

@test "without runtime stacks perf's stay, and other records pass" {
	{
		ticks 0 20 10 7 7 native
		echo 'sample | 1 | 7 | 7 | - | gpu(ns) | 1 | 5 | kernel | app'
		echo 'novel | x'
	} | stream >perf.pp
	same "$(stream </dev/null | perfpipe merge-scale perf.pp - | perfpipe expand | grep -v ^#)" \
		"$(perfpipe expand perf.pp | grep -v ^#)"
	same "$(echo 'f 1' | runtime 7 | merged perf.pp -)" $'app;f 2\napp;kernel 1'
}

@test "the same pid on another host is another process" {
	{ ticks 0 10 10 7 7 one | stream host=a && ticks 0 10 10 7 7 two | stream host=b; } >perf.pp
	same "$(ticks 0 10 10 7 7 f | stream host=b | merged --scale perf.pp -)" $'app;f 1\napp;one 1'
}

@test "stacks without a pid go by thread, or to the only process, or are refused" {
	ticks 0 20 10 7 9 native | stream >one.pp
	ticks 0 10 10 8 8 other | stream | cat one.pp - >two.pp
	echo 'f 1' | perfpipe unfold >bare.pp
	echo '[pool tid=9];Svc.run 1' | perfpipe unfold >threads.pp
	same "$(merged one.pp bare.pp)" "app;f 2"
	same "$(merged two.pp threads.pp)" $'app;Svc.run 2\napp;other 1'
	run -1 perfpipe merge-scale two.pp bare.pp
	contains "$output" "unfold --pid"
}

@test "real Python and Java profiles add up to perf's samples in each process" {
	by_process() {
		perfpipe expand | awk -F'\t' '$1 == "sample" { n[$3] += $7; ns[$3] += $8 }
			END { for (pid in n) printf "%s %d %.0f\n", pid, n[pid], ns[pid] }' | sort
	}
	for pair in python.pyspy.txt java.asprof-21434.txt; do
		perfpipe unfold "$SAMPLES/pair-${pair%%.*}.perf.folded" >perf.pp
		perfpipe unfold "$SAMPLES/pair-$pair" | perfpipe merge-scale perf.pp - >merged.pp 2>notes
		same "$(by_process <merged.pp)" "$(by_process <perf.pp)"
		perfpipe fold merged.pp >>got
	done
	between "$(total train.py:compress <got)" 5e8 8e8
	between "$(total Svc.work <got)" 1e9 1.4e9
	same "$(<notes)" ""
}

@test "scaling real Ruby stacks warns that they are wall-clock time" {
	perfpipe parse "$SAMPLES/pair-ruby.perf-script.txt" >perf.pp
	runtime 20636 "$SAMPLES/pair-ruby.rbspy.txt" | merged perf.pp - >got
	same "$(total <got)" 106
	contains "$(<notes)" "wall-clock"
	contains "$(<notes)" "64% are in functions such as wait_db"
}

@test "far more runtime time than CPU time is a sign of wall-clock time" {
	ticks 0 200 10 7 7 native | stream >perf.pp
	echo 'fetch 100' | runtime 7 | merged perf.pp - >got
	contains "$(<notes)" "1.00 s where perf measured 0.20 s"
}

@test "through a long phase, perf's native frames go under the runtime's stack" {
	{
		ticks 0 300 1 7 7 '_start;_PyEval_EvalFrameDefault;long_mod'
		ticks 300 1000 10 7 7 '_start;_PyEval_EvalFrameDefault;zlib_compress;deflate'
		ticks 0 1000 10 7 8 'start_thread;_PyEval_EvalFrameDefault'
		ticks 0 1000 10 7 9 'start_thread;omp_worker'
	} | stream >perf.pp
	{
		ticks 4.5 300 10 7 7 'main;burn' && ticks 304.5 1000 50 7 7 'main;compress'
		ticks 0 1000 10 7 8 'log'
	} | stream >runtime.pp
	same "$(perfpipe merge-scale perf.pp runtime.pp | perfpipe fold)" "app;log 1000000000
app;main;burn;long_mod 300000000
app;main;compress;zlib_compress;deflate 700000000
app;start_thread;omp_worker 1000000000"
	lacks "$(merged --scale perf.pp runtime.pp)" deflate
}

@test "samples far from any runtime stack, or from before an exec, are not given one" {
	{ ticks 0 50 10 7 7 parse bash && ticks 50 1000 10 7 7 leaf; } | stream >perf.pp
	ticks 55 500 10 7 7 f | stream >runtime.pp
	same "$(merged perf.pp runtime.pp)" \
		$'app;[no runtime stack];leaf 40\napp;f;leaf 55\nbash;[no runtime stack];parse 5'
	contains "$(<notes)" "missed part of the run"
}

@test "a stack that is dated just after an exec is of the program before it" {
	{ ticks 0 50 1 7 7 leaf && ticks 50 100 1 7 7 scan awk; } | stream >perf.pp
	ticks 0.5 51 10 7 7 f | stream >runtime.pp
	same "$(merged perf.pp runtime.pp)" $'app;f 50\nawk;[no runtime stack];scan 50'
}

@test "short bursts between sleeps do not land on the sleep" {
	for start in $(seq 0 23 2300); do
		ticks "$start" $((start + 2)) 1 7 7 leaf
	done | stream >perf.pp
	ticks 0.5 2300 10 7 - work | awk '($3 * 1000 - 100000) % 23 >= 2 { sub(/work/, "nap") } 1' |
		stream measures=wall >runtime.pp
	same "$(merged perf.pp runtime.pp)" "app;work 202"
}

@test "a stack that was seen while its thread waited for a CPU gives way to one seen as it ran" {
	for start in $(seq 0 20 980); do
		ticks "$start" $((start + 10)) 1 7 7 leaf
	done | stream >perf.pp
	{ ticks 4.5 1000 20 7 7 work && ticks 14.5 1000 20 7 7 clock; } | stream measures=runnable >runtime.pp
	same "$(merged perf.pp runtime.pp)" "app;work;leaf 500"
	same "$(ticks 14.5 1000 20 7 7 clock | stream measures=runnable | merged perf.pp - | total ';clock')" 500
}

@test "runtime samples from while perf was down are kept" {
	{
		ticks 0 200 10 7 7 leaf && echo 'lost | 100.3 | - | perf | - | restarted | samples'
		ticks 500 700 10 7 7 leaf && echo 'lost | - | - | perf | - | killed by SIGSEGV | samples'
	} | stream >perf.pp
	ticks 0 1000 10 7 7 f | stream >runtime.pp
	merged perf.pp runtime.pp >got
	same "$(total ';leaf' <got)" 40
	between "$(total <got)" 100 101
	contains "$(<notes)" "perf missed part of the run"
}

@test "a whole profile of CPU time is not scaled down to a crashed perf's" {
	{ ticks 0 100 10 7 7 leaf && echo 'lost | - | - | perf | - | crashed | samples'; } | stream >perf.pp
	echo 'sample | - | 7 | - | - | cpu-clock(ns) | 100 | 1000000000 | f | app' | stream measures=cpu >runtime.pp
	same "$(merged perf.pp runtime.pp)" "app;f 100"
	same "$(merged --scale perf.pp runtime.pp)" "app;f 10"
}

@test "Unix times are joined through perf's offset or --offset, and are otherwise scaled" {
	perfpipe parse "$SAMPLES/pair-ruby.perf-script.txt" >perf.pp
	perfpipe unfold "$SAMPLES/pair-ruby.rbspy-raw-excerpt.txt" >runtime.pp
	lacks "$(merged perf.pp runtime.pp)" libruby
	contains "$(<notes)" "do not overlap"
	merged --offset -1798197095.2 perf.pp runtime.pp >joined
	contains "$(<joined)" "web.rb:5;burn"
	same "$(total <joined)" 106
	sed '/^#perfpipe/s/$/\tclock=monotonic\trealtime_offset=1798197095.2/' perf.pp >dated.pp
	merged dated.pp runtime.pp | diff -u joined -
}

@test "folded stacks are refused with advice" {
	stream </dev/null >perf.pp
	run -1 perfpipe merge-scale perf.pp "$SAMPLES/pyspy-default.txt"
	contains "$output" unfold
}

@test "a stack that weighs nothing gets none of perf's samples, and is kept if there are none" {
	ticks 0 400 1 7 7 leaf | stream >perf.pp
	{ ticks 0.5 400 20 7 7 work && ticks 10.5 400 20 7 7 stopped | sed 's/| 20000000 |/| 0 |/'; } |
		stream >runtime.pp
	same "$(merged perf.pp runtime.pp)" "app;work;leaf 400"
	same "$(perfpipe merge-scale /dev/null runtime.pp | perfpipe fold --count)" $'app;stopped 20\napp;work 20'
	same "$(perfpipe merge-scale /dev/null runtime.pp | perfpipe fold | grep -c ' 0$')" 0
}

@test "perfrec's Java profile is scaled thread by thread" {
	{ ticks 0 30 10 7 7 jit && ticks 0 50 10 7 8 jit worker; } | stream >perf.pp
	echo 'sample | - | 7 | 7 | - | cpu-clock(ns) | 1 | 10000000 | Svc.main | app' | stream measures=cpu >runtime.pp
	same "$(merged perf.pp runtime.pp)" $'app;Svc.main 3\nworker;jit 5'
	same "$(merged --scale perf.pp runtime.pp)" "app;Svc.main 8"
}

@test "a thread's scaled stacks are spread over the minutes in which it ran" {
	{ ticks 0 1000 10 7 7 jit && ticks 90000 93000 10 7 7 jit; } | stream >perf.pp
	printf 'sample | - | 7 | 7 | - | cpu-clock(ns) | %d | %d0000000 | %s | app\n' 1 1 a 3 3 b |
		stream measures=cpu >runtime.pp
	same "$(perfpipe merge-scale perf.pp runtime.pp | perfpipe expand | grep ^sample | cut -f2,7-9 | xargs -L1)" \
		"100.000000000 25 250000000 a
190.000000000 75 750000000 a
100.000000000 75 750000000 b
190.000000000 225 2250000000 b"
}

@test "a Java thread that perf lost part of keeps the runtime's samples" {
	{
		ticks 0 900 10 7 7 jit && ticks 0 500 10 7 8 compile compiler
		echo 'lost | - | - | perf | - | crashed | samples'
	} | stream >perf.pp
	echo 'sample | - | 7 | 7 | - | cpu-clock(ns) | 100 | 1000000000 | Svc.main | app' | stream measures=cpu >runtime.pp
	same "$(merged perf.pp runtime.pp)" $'app;Svc.main 100\ncompiler;compile 50'
}

@test "stacks without a thread serve all threads, unless perfrec named those that it could" {
	{ ticks 0 400 1 7 8 gemm omp && ticks 0 400 1 7 7 leaf; } | stream >perf.pp
	{ ticks 0 400 10 7 7 main && ticks 0 400 10 7 - handle; } >stacks
	same "$(stream <stacks | merged perf.pp -)" $'app;main;leaf 400\nomp;handle 400'
	same "$(stream threads=known <stacks | merged perf.pp -)" $'app;main;leaf 400\nomp;gemm 400'
	same "$(<notes)" ""
}

@test "threads of the interpreter that the profiler never saw are noted" {
	{ ticks 0 100 1 7 7 leaf && ticks 0 100 1 7 8 'start_thread;_PyEval_EvalFrameDefault'; } | stream >perf.pp
	ticks 0 100 10 7 7 main | stream >runtime.pp
	merged perf.pp runtime.pp
	contains "$(<notes)" "missed part of the run"
}

# turns MS FUNCTION:LEAF[,LEAF...]...: 20 s of a thread that calls the functions in turn, each for
# about MS. A function spends equal time in each of its leaves.
turns() {
	awk -v turn="$1" -v specs="${*:2}" 'function put(ms, period, frame, file) {
		printf "sample | %.4f | 7 | 7 | - | cpu-clock(ns) | 1 | %d | %s | app\n",
			100 + ms / 1000, period * 1e6, frame >file
	}
	# Not rand(), which differs between awks.
	function draw() { return (seed = (seed * 16807 + 1) % 2147483647) / 2147483647 }
	BEGIN {
		functions = split(specs, spec, " ")
		for (tenth = 0; tenth < 200000; tenth++) {
			if (tenth >= end) {
				end += 10 * turn * (0.8 + 0.4 * draw())
				leaves = split(spec[calls++ % functions + 1], part, "[:,]") - 1
			}
			if (tenth % 10 == 0) put(tenth / 10, 1, part[2 + int(draw() * leaves)], "perf")
			if (draw() < 0.01) put(tenth / 10, 10, part[1], "runtime")
		}
	}'
	stream <perf >perf.pp
	stream <runtime >runtime.pp
}

@test "where functions change faster than the profiler looks, native frames are left out" {
	local turn
	for turn in 0.3 5 30; do
		turns $turn squeeze:deflate digest:sha512 count:long_add,long_mod
		merged perf.pp runtime.pp >got
		same "$(total <got)" 20000
		same "$(cut -d' ' -f1 got)" $'app;count\napp;digest\napp;squeeze'
		between "$(share squeeze <got)" 30 37
		merged perf.pp runtime.pp | diff -u got -
	done
}

@test "a function that is seldom seen keeps its share, and its leaf goes under no other" {
	# shellcheck disable=SC2046 # 24 words
	turns 10 squeeze:deflate $(yes count:eval | head -n 24)
	merged perf.pp runtime.pp >got
	same "$(grep -v squeeze got | total deflate)" 0
	same "$(total 'squeeze;eval' <got)" 0
	between "$(share 'count;eval' <got)" 88 96
	between "$(share squeeze <got)" 3 6
}

@test "a leaf that ran only briefly in a phase counts as the runtime function's own time" {
	{
		ticks 0 500 1 7 7 copy_page && ticks 500 900 1 7 7 eval
		ticks 900 903 1 7 7 copy_page && ticks 903 1500 1 7 7 eval
	} | stream >perf.pp
	{ ticks 4.9 500 10 7 7 load && ticks 504.9 1500 10 7 7 count; } | stream >runtime.pp
	same "$(merged perf.pp runtime.pp)" $'app;count 3\napp;count;eval 997\napp;load;copy_page 500'
}

@test "what ran before the profiler attached keeps perf's stacks" {
	{ ticks 0 40 1 7 7 unmarshal && ticks 40 300 1 7 7 long_add; } | stream >perf.pp
	ticks 90 300 10 7 7 count | stream >runtime.pp
	same "$(merged perf.pp runtime.pp)" "app;[no runtime stack];long_add 40
app;[no runtime stack];unmarshal 40
app;count;long_add 220"
}

@test "joined samples keep their times" {
	ticks 0 200 5 7 7 leaf | stream >perf.pp
	{ ticks 2.5 100 10 7 7 first && ticks 102.5 200 10 7 7 second; } | stream >runtime.pp
	perfpipe merge-scale perf.pp runtime.pp | perfpipe expand | grep ^sample | cut -f2,9 >got
	same "$(sed -n '1p;20,21p;$p' got)" \
		$'100.000000000\tfirst\n100.095000000\tfirst\n100.100000000\tsecond\n100.195000000\tsecond'
}

# on EVENT < SAMPLES
on() {
	sed "s#cpu-clock(ns)#$1#"
}

@test "all the events that measure CPU time are merged, joined or scaled" {
	local pair options
	ticks 0 400 10 7 7 f | stream >runtime.pp
	for pair in 'cpu-clock:u(ns) cpu-clock:k(ns)' 'cpu_core/cycles/(count) cpu_atom/cycles/(count)'; do
		{
			ticks 0 400 10 7 7 fault | on 'page-faults(count)'
			ticks 0 100 10 7 7 leaf | on "${pair% *}" && ticks 100 400 10 7 7 leaf | on "${pair#* }"
		} | stream >perf.pp
		for options in --strict --scale; do
			perfpipe merge-scale $options perf.pp runtime.pp >merged.pp
			same "$(perfpipe fold merged.pp | total '^app;f[; ]')" 400000000
			same "$(perfpipe fold merged.pp | total)" 400000000
			same "$(perfpipe fold --count --event page-faults merged.pp)" "app;fault 40"
		done
	done
}

@test "two clocks that sampled the same time are merged once" {
	local options
	{
		ticks 0 3000 10 7 7 leaf && ticks 0 3000 10 7 8 leaf && ticks 0 3000 10 9 9 other
		{ ticks 1 3000 20 7 7 leaf && ticks 1 3000 20 9 9 other; } | on 'task-clock(ns)'
	} | sort -k3,3n | stream >perf.pp
	{ ticks 0 3000 10 7 7 f && ticks 0 3000 10 7 8 g; } | stream >runtime.pp
	for options in --strict --scale; do
		same "$(perfpipe merge-scale $options perf.pp runtime.pp | perfpipe fold | sed 's/;leaf//')" \
			$'app;f 3000000000\napp;g 3000000000\napp;other 3000000000'
	done
	same "$(perfpipe merge-scale -e task-clock perf.pp runtime.pp | perfpipe fold --count --event task-clock)" \
		$'app;f;leaf 150\napp;other 150'
}

@test "unsampled time passes through, less what the runtime's samples stand in for" {
	echo 'sample | - | 7 | 7 | - | cpu-clock(ns) | 1 | 500000000 | [unsampled] | app' >unsampled
	ticks 0 200 10 7 7 f | stream >runtime.pp
	ticks 0 200 10 7 7 leaf | cat - unsampled | stream >perf.pp
	same "$(perfpipe merge-scale perf.pp runtime.pp | perfpipe fold)" \
		$'app;[unsampled] 500000000\napp;f;leaf 200000000'
	same "$(stream <unsampled | perfpipe merge-scale - runtime.pp | perfpipe fold)" \
		$'app;[unsampled] 300000000\napp;f 200000000'
}

@test "memory does not grow with the length of the pipes" {
	need /usr/bin/time
	# The sanitizer holds on to what was freed.
	export ASAN_OPTIONS=quarantine_size_mb=0
	local seconds
	for seconds in 400 1200; do
		/usr/bin/time -f %M -o "$seconds.kib" perfpipe merge-scale \
			<(ticks 0 "${seconds}000" 1 7 7 leaf | tr -d ' ' | tr '|' '\t') \
			<(ticks 0 "${seconds}000" 10 7 7 f | stream) | perfpipe fold --count >got
		same "$(<got)" "app;f;leaf ${seconds}000"
	done
	between $(($(<1200.kib) - $(<400.kib))) -8000 8000
}

@test "notes on a missing rate or pid are made only where it mattered" {
	ticks 0 100 10 - 7 native | stream >perf.pp
	merged perf.pp <(echo 'f 5' | runtime 7) <(echo 'g 5' | runtime 8 --rate 50)
	contains "$(<notes)" "pid 8: perf has no samples"
	lacks "$(<notes)" "100 Hz"
	lacks "$(<notes)" "no pids"
}
