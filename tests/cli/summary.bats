#!/usr/bin/env bats
load helpers
load views

IMPORT='<module>@/t.py:1;_find_and_load@<frozen importlib._bootstrap>:9'
TORCH=/v/site-packages/torch

@test "the summary has totals, matches, idle time, watts, losses and notes" {
	stream >in.pp <<-'END'
		sample | 1.0 | 1 | 1 | - | cpu-clock(ns) | 3 | 3000000 | main;load | app
		sample | 1.1 | 1 | 1 | - | cpu-clock(ns) | 1 | 1000000 | main;step | app
		sample | 1.2 | 1 | 1 | - | gpu(ns) | 9 | 900000 | main;step;gemm | app | 0 | 7 | - | - | ;;g
		sample | 1.3 | 1 | - | - | gpu(ns) | 1 | 60000 | [unattributed];gemm | app | 0 | 7 | - | - | m;g
		sample | 1.4 | 1 | 1 | - | gpu(ns) | 1 | 40000 | main;copy | app | 0 | 7 | - | 4096 | ;g
		sample | 1.0 | 1 | 1 | - | gpu-idle(ns) | 1 | 1200000 | main;step | app
		sample | 1.0 | 1 | 1 | - | gpu-idle(ns) | 1 | 900000 | main;load;inflate | app | - | - | - | - | p;p;,/lib/libz.so
		sample | 1.0 | 1 | 1 | - | gpu-idle(ns) | 1 | 900000 | main;load;read | app | - | - | - | - | p;p;k
		sample | 1.2 | 1 | 1 | - | energy(uJ) | 1 | 2500000 | main;step;gemm | app | - | - | - | - | ;;g
		counter | - | gpu0 | busy | 1000000 | ns
		counter | - | gpu0 | idle | 3000000 | ns
		counter | - | gpu0 | mean-power | 250 | W
		lost | - | - | read | 2 | overflow | samples
		note | perfrec | used cpu-clock
		note | refine | used cpu-clock
	END
	perfpipe summary -n 1 in.pp >got 2>&1
	diff -u - got <<-'END'
		Bound by the CPU: the GPU was idle 75% of the time, 100% of that while the program ran
		GPU idle: 3.00 ms, 75.0% of the GPU's time
		   60.0%   1.80 ms  load
		  $ perfpipe tree --event gpu-idle in.pp
		CPU: 4.00 ms in 4 samples
		   75.0%   3.00 ms  load
		  $ perfpipe tree --event cpu in.pp
		GPU: 1.00 ms in 11 calls
		  9 of 10 kernels matched to a launch stack; 1 under [unattributed]
		  1 of 1 copies and memsets matched to a launch stack
		   90.0%    900 us  step > gemm
		  $ perfpipe tree --event gpu in.pp
		Energy: 2.50 J, a mean of 250.0 W
		  100.0%    2.50 J  step > gemm
		  $ perfpipe tree --event energy in.pp
		Lost:
		  read: lost 2 samples: overflow
		Notes:
		  perfrec: used cpu-clock
	END
}

@test "the summary opens with wall time, CPU time and the whole stacks, then the user's lines" {
	{ pandas_job && samples <<<$'label | - | wall-time | 1.25\nlabel | - | cpu-time | 1.01'; } >in.pp
	perfpipe summary in.pp >got
	diff -u - got <<-'END'
		Wall time 1.25 s, CPU time 1.01 s, 95.0% of it with whole stacks ([unsampled] 5.0%)
		Bound by the CPU: it kept 0.80 CPUs busy on average
		CPU: 1.00 s in 1,000 samples
		   50.0%    500 ms  score (etl.py:15) > frame.py:apply
		   20.0%    200 ms  score_all (etl.py:21) > __init__.py:dumps
		   19.0%    190 ms  score (etl.py:14) > tile.py:cut
		    6.0%   60.0 ms  [no own code]
		    5.0%   50.0 ms  [unsampled]
		  by module: pandas 50.0%, json 20.0%, numpy 19.0%, python3.11 6.0%
		  innermost: _PyEval_EvalFrameDefault 70.0%, memcpy 19.0%, Py_Initialize 6.0%, [unsampled] 5.0%
		  $ perfpipe annotate etl.py:score in.pp
		Lost: nothing
	END
	same "$(samples <<<$'1.0 10 cpu-clock 3 main\n1.0 10 cpu-clock 1 [truncated];f' | perfpipe summary | head -n 1)" \
		"CPU time 4.00 ms, 75.0% of it with whole stacks ([truncated] 25.0%)"
}

@test "an empty profile is explained once" {
	same "$(stream </dev/null | perfpipe summary 2>&1)" $'The profile is empty: the input has no samples\nLost: nothing'
	same "$(stream <<<'note | perfrec | it was too brief' | perfpipe summary 2>&1)" \
		$'The profile is empty\nLost: nothing\nNotes:\n  perfrec: it was too brief'
}

@test "a run that sleeps is bound by waiting, and parked threads do not count" {
	samples >in.pp <<-END
		1.0 10 cpu-clock 200 main@/t.py:9;work@/t.py:2
		2.0 10 wait 800 main@/t.py:8;fetch@/t.py:5;nanosleep@/lib/libc.so.6;[sleep]
		2.0 11 wait 1000 pool@/usr/lib/libgomp.so;[lock]
	END
	same "$(perfpipe summary in.pp | head -n 3)" "\
Bound by waiting: the main thread ran 20% of the time and waited 80%
Waiting: 800 ms in the main thread; [sleep] 100.0%
  100.0%    800 ms  fetch (t.py:5) [sleep]"
}

@test "a thread that lacks a free CPU is not bound by waiting" {
	contains "$(samples <<<$'1.0 10 cpu-clock 200 main\n2.0 10 wait 800 main;[runnable]' | perfpipe summary)" \
		"Bound by the CPU: the main thread ran 20% of the time, lacked a free CPU 80% and waited 0%"
}

@test "with no code of the user's, a wait is named by the program's last calls, and never the driver's" {
	local server=@/usr/lib/postgresql/bin/postgres cuda='[unknown]@/usr/lib/libcuda.so'
	samples >in.pp <<-END
		1.0 10 cpu-clock 100 main$server;parse$server
		2.0 10 wait 400 main$server;LockAcquire$server;ProcSleep$server;epoll_wait@/lib/libc.so.6;[poll]
		3.0 10 wait 400 main$server;LockAcquire$server;ProcSleep$server;$cuda;$cuda;[poll]
	END
	perfpipe summary in.pp >got
	contains "$(cat got)" "100.0%    800 ms  main > LockAcquire > ProcSleep [poll]"
	contains "$(cat got)" "100.0%    100 ms  parse"
}

# training GPU-MS WAIT-MS: 3 s of imports and compilation, a slow first step, and 20 steps of 100 ms.
training() {
	local step time
	echo "label | - | wall-time | 7"
	echo "counter | - | gpu0 | busy | $((21 * $1))000000 | ns"
	echo "counter | - | gpu0 | idle | $((2000 + 20 * $2))000000 | ns"
	echo "0.0 10 cpu-clock 2000 $IMPORT"
	echo "2.0 10 cpu-clock 1000 <module>@/t.py:4;compile@$TORCH/_dynamo/convert_frame.py:7;$IMPORT"
	echo "3.0 10 gpu $(($1 / 2)) <module>@/t.py:7;gemm_[g]"
	echo "3.1 10 gpu-idle 2000 <module>@/t.py:7;init@$TORCH/lib/libcublas.so"
	echo "3.5 10 gpu-memory 512 <module>@/t.py:3"
	echo "3.5 10 gpu-alloc 512 <module>@/t.py:3"
	echo "4.9 10 gpu $(($1 / 2)) <module>@/t.py:8;adam_[g]"
	for step in {50..69}; do
		time=${step:0:1}.${step:1}
		echo "$time 10 gpu $(($1 * 3 / 4)) <module>@/t.py:7;gemm_[g]"
		echo "$time 10 gpu $(($1 / 4)) <module>@/t.py:8;adam_[g]"
		echo "$time 10 gpu-wait 4 <module>@/t.py:9;cuStreamSynchronize@/usr/lib/libcuda.so"
		echo "$time 10 cpu-clock 5 <module>@/t.py:7"
		echo "$time 10 gpu-idle $2 <module>@/t.py:6;__next__@$TORCH/utils/data/dataloader.py:5;[pipe]"
		echo "${time}9 10 wait $2 <module>@/t.py:6;__next__@$TORCH/utils/data/dataloader.py:5;[pipe]"
		echo "$time 20 cpu-clock $2 _worker_loop@$TORCH/utils/data/worker.py:3;decode@/data.py:12"
	done
}

@test "start-up and warm-up are set apart, so a loop that keeps the GPU busy is bound by it" {
	training 96 4 | samples >in.pp
	perfpipe summary in.pp >got
	same "$(sed -n 2p got)" "Bound by the GPU: it was busy 96% of the steady 2.06 s"
	contains "$(cat got)" "75.0%    1.44 s  <module> (t.py:7) > gemm"
	contains "$(cat got)" "Start-up and warm-up, set apart: the first 4.93 s; imports are 66.7% of its CPU time, compilation 33.3%"
	contains "$(cat got)" "80.0 ms  <module> (t.py:9), 20 calls, mean 4.00 ms"
	contains "$(cat got)" "GPU memory at the peak: 512 MiB"
	contains "$(perfpipe summary --whole in.pp)" "the GPU was idle 51% of the 4.10 s that it was in use"
}

@test "a starved loop names the loader's line and the workers' function, on one screen" {
	training 20 80 | samples >in.pp
	perfpipe summary in.pp >got
	same "$(sed -n 2,8p got)" "\
Bound by waiting: the GPU was idle 80% of the steady 2.06 s, 100% of that while the program waited
GPU idle: 1.60 s, 80.0% of the GPU's time
  100.0%    1.60 s  <module> (t.py:6) > dataloader.py:__next__ [pipe]
  \$ perfpipe annotate 't.py:<module>' --from +4.928 in.pp
DataLoader workers: 1.60 s of CPU time
  100.0%    1.60 s  decode (data.py:12)
  \$ perfpipe tree --callees _worker_loop --event cpu --from +4.928 in.pp"
	between "$(wc -l <got)" 20 30
}

@test "every command that the summary suggests runs, and shows the figure that it stands under" {
	mkdir "it's here"
	training 20 80 | samples >"it's here/in.pp"
	perfpipe summary "it's here/in.pp" >got
	local line figure count=0
	while read -r line; do
		if [[ $line =~ ^[0-9.]+%\ +([0-9.]+\ [A-Za-z]+) ]]; then
			figure=${figure:-${BASH_REMATCH[1]}}
		elif [[ $line == '$ '* ]]; then
			run -0 bash -c "${line:2}"
			contains "$output" "$figure"
			figure='' count=$((count + 1))
		fi
	done <got
	same $count 8
}

@test "imports and the exit are set apart without a GPU, but one late import moves nothing" {
	samples >in.pp <<-END
		0.0 10 cpu-clock 10 $IMPORT
		0.4 10 cpu-clock 490 $IMPORT
		1.0 10 cpu-clock 900 main@/t.py:5
		1.5 10 cpu-clock 100 main@/t.py:6;$IMPORT
		2.0 10 cpu-clock 200 Py_FinalizeEx@/usr/bin/python3
		2.4 10 cpu-clock 200 Py_FinalizeEx@/usr/bin/python3
	END
	perfpipe summary in.pp >got
	contains "$(cat got)" $'CPU: 1.00 s in 1,000 samples\n   90.0%    900 ms  main (t.py:5)'
	contains "$(cat got)" "Start-up, set apart: the first 402 ms; imports are 100.0% of its CPU time"
	contains "$(cat got)" "Exit, set apart: the last 400 ms"
}

@test "a run that is nearly all imports, or two unlike phases on the GPU, has nothing set apart" {
	samples >imports.pp <<<"0.0 10 cpu-clock 9 $IMPORT"$'\n'"1.0 10 cpu-clock 990 $IMPORT"$'\n1.02 10 cpu-clock 9 main@/t.py:5'
	for time in {1..9}; do echo "$time.0 10 gpu 500 main@/t.py:$((time < 5));k_[g]"; done | samples >phases.pp
	lacks "$(perfpipe summary imports.pp && perfpipe summary phases.pp)" "set apart"
}

@test "an out-of-memory error comes first, with the line that failed and who held the memory" {
	samples >in.pp <<-END
		1.0 10 gpu 5 main@/t.py:2;k_[g]
		1.0 10 gpu-oom 2048 main@/t.py:9
		1.0 10 gpu-oom-held 3072 main@/t.py:4
		1.0 10 gpu-oom-held 1024 main@/t.py:5
	END
	same "$(perfpipe summary in.pp | head -n 5)" "\
Out of GPU memory: 1 allocation failed, asking for 2.00 GiB
  100.0%  2.00 GiB  main (t.py:9)
GPU memory held when it ran out: 4.00 GiB
   75.0%  3.00 GiB  main (t.py:4)
   25.0%  1.00 GiB  main (t.py:5)"
}

@test "a build is shown by its slowest commands" {
	local pid comm
	for comm in 1:make 2:as 3:cc1 4:cc1; do
		pid=${comm%:*} comm=${comm#*:}
		echo "label | $pid | cmdline | /usr/bin/$comm file$pid.c"
		echo "sample | 1.0 | $pid | $pid | - | cpu-clock(ns) | 1 | ${pid}000000 | main | $comm | - | - | - | - | ,/usr/bin/$comm"
	done | stream | perfpipe summary >got
	same "$(sed -n 2p got)" "   40.0%   4.00 ms  cc1 file4.c"
	contains "$(cat got)" "perfpipe top --by comm"
}

@test "the time of processes that have no pid has its name among a build's commands" {
	local comm
	for comm in 1:make 2:as 3:cc1 '-:[other processes]'; do
		echo "sample | - | ${comm%:*} | - | - | cpu-clock(ns) | 1 | 1000000 | main | ${comm#*:} | - | - | - | - | ,/usr/bin/cc"
	done | stream | perfpipe summary >got
	contains "$(<got)" "1.00 ms  [other processes]"
}

@test "a line's text is shown on request, never by default in a log, and only if it still fits" {
	echo 'connect("secret")' >t.py
	samples $'realtime_offset='"$(date +%s.%N)" <<<"0.0 10 cpu-clock 5 main@$PWD/t.py:1" >in.pp
	lacks "$(perfpipe summary in.pp)" secret
	contains "$(perfpipe summary --source in.pp)" 'connect("secret")'
	touch -d '1 minute' t.py
	lacks "$(perfpipe summary --source in.pp)" secret
}

@test "names in the summary cannot steer the terminal" {
	odd_names | perfpipe summary >got 2>&1
	is_plain_text got
}

@test "a wait that began during start-up counts from where the steady part does" {
	samples >in.pp <<-END
		0.0 20 cpu-clock 10 $IMPORT
		1.0 20 cpu-clock 990 $IMPORT
		4.0 10 wait 4000 main@/t.py:5;[sleep]
	END
	contains "$(perfpipe summary in.pp)" "Waiting: 3.00 s"
}

@test "start-up's line is not that of workers that wait for it to end" {
	training 96 4 | samples | perfpipe summary | grep -A1 ^Start-up >alone
	{ training 96 4 && printf '4.0 %d wait 4000 main@/t.py:4;[pipe]\n' 91 92 93; } | samples |
		perfpipe summary | grep -A1 ^Start-up | diff alone -
	contains "$(<alone)" "<module> (t.py:"
}

@test "a wait of the user's is not hidden in start-up by an import that follows it" {
	samples >in.pp <<-END
		0.0 10 cpu-clock 1 main@/t.py:2
		5.0 10 wait 5000 main@/t.py:3;[network]
		5.5 10 cpu-clock 500 main@/t.py:4;$IMPORT
		7.0 10 cpu-clock 1500 main@/t.py:5
	END
	perfpipe summary in.pp >got
	contains "$(head -n 1 got)" "Bound by waiting"
	lacks "$(cat got)" "set apart"
}

@test "start-up is still found, and nothing is lost, in a run too long for fine slots of time" {
	{
		samples <<<"0.0 10 cpu-clock 1 $IMPORT"$'\n'"60.0 10 cpu-clock 59999 $IMPORT"
		awk 'BEGIN { for (i = 0; i < 240000; i++)
			printf "sample\t%.4f\t10\t%d\t-\tcpu-clock(ns)\t1\t2500000\twork\tapp\n", 65 + i / 400, i % 500 }' | stream
	} | perfpipe summary >got
	contains "$(cat got)" "CPU: 600 s in 240,000 samples"
	between "$(sed -n 's/^Start-up, set apart: the first \([0-9.]*\) s.*/\1/p' got)" 60 65
}

@test "with no CPU samples it does not claim to know why the GPU was idle" {
	same "$(perfpipe summary "$DATA/examples/gpu-out" | sed -n 2p)" \
		"Bound by the CPU or by waiting: the GPU was idle 100% of the time, with no CPU samples"
}

@test "notes of one kind do not crowd out the others" {
	{ printf 'note | read | frames in lib%s.so have no names\n' {1..12} && echo 'note | perfrec | used cpu-clock'; } |
		stream | perfpipe summary | tail -n 3 >got
	same "$(cat got)" "\
  read: frames in lib3.so have no names
  perfrec: used cpu-clock
  and 9 more: grep ^note in the stream"
}

@test "time in the kernel is running, though its stack ends in a marker as a wait's does" {
	training 20 80 | sed '/gpu-idle/s/.pipe.$/[kernel]/' | samples | perfpipe summary >got
	contains "$(sed -n 2p got)" "Bound by the CPU: the GPU was idle 80%"
	lacks "$(cat got)" DataLoader
}

@test "a run with no CPU samples is judged by what the kernel charged, and CUDA's threads are parked" {
	local library tid=1
	{
		printf 'label | - | %s\n' 'wall-time | 1.0' 'cpu-time | 0.9'
		echo 'sample | - | 1 | 1 | - | wait(ns) | 1 | 100000000 | main;[disk] | app | - | - | - | - | ,/usr/bin/app;m'
		for library in libcupti.so.13 libcuda.so.1; do
			echo "sample | - | 1 | $((++tid)) | - | wait(ns) | 999 | 1000000000 | clone;serve;[lock] | app | - | - | - | - | ,/lib/libc.so.6;,/lib/$library;m"
		done
	} | stream | perfpipe summary >got
	contains "$(<got)" "Bound by the CPU: the whole run kept 0.90 CPUs busy, but has no CPU samples"
	contains "$(<got)" "Waiting: 100 ms in the main thread; [disk] 100.0%"
}

@test "a GPU that was in use for part of the run is judged on that part" {
	stream <<-END | perfpipe summary >got
		label | - | wall-time | 1.0
		counter | - | gpu0 | busy | 400000000 | ns
		counter | - | gpu0 | idle | 100000000 | ns
		sample | - | 1 | 1 | - | gpu(ns) | 1 | 400000000 | main;tick | app
	END
	contains "$(<got)" "it was busy 80% of the 500 ms that it was in use"
}

@test "a main thread that joins its busy workers does not make the run bound by waiting" {
	samples >in.pp <<-END
		1.0 10 cpu-clock 600 main@/t.py:3;prepare@/t.py:1
		2.0 10 wait 1000 main@/t.py:9;join@/usr/lib/python3.11/threading.py:5;[lock]
		2.0 11 cpu-clock 1000 work@/t.py:2
	END
	same "$(perfpipe summary in.pp | head -n 1 | sed 's/: .* ran/ ran/')" \
		"Bound by the CPU ran 100% of the time and waited 0%, joins aside"
}

@test "kernels that overlap are busy time once, under --from too" {
	samples >in.pp <<-END
		counter | - | gpu0 | busy | 600000000 | ns
		counter | - | gpu0 | idle | 400000000 | ns
		1.0 10 gpu 600 main@/t.py:7;gemm_[g]
		1.0 10 gpu 600 main@/t.py:8;copy_[g]
		1.6 10 gpu-idle 400 main@/t.py:9
	END
	contains "$(perfpipe summary --from +0 in.pp)" "GPU idle: 400 ms, 40.0% of the GPU's time"
}

@test "a suggested command runs though the function's name starts with a dash" {
	samples <<<'1.0 10 cpu-clock 200 main@/app;-[Oven_bake]@/app@/src/oven.m:3' >in.pp
	run -0 bash -c "$(perfpipe summary in.pp | grep -m 1 -o 'perfpipe annotate.*')"
	contains "$output" oven.m
}

@test "an event loop behind a shell script is the main thread" {
	samples >in.pp <<-END
		3.0 10 wait 3000 main@/usr/bin/dash;wait4@/lib/libc.so.6;[child]
		1.0 20 cpu-clock 600 uv_run@/usr/bin/node;hot@/srv/t.py:1
		3.0 20 wait 2400 uv_run@/usr/bin/node;epoll_pwait@/lib/libc.so.6;[poll]
	END
	same "$(perfpipe summary in.pp | head -n 1)" "Bound by waiting: the main thread ran 20% of the time and waited 80%"
}

@test "a worker that seldom has a task does not make the run bound by the CPU" {
	samples >in.pp <<-END
		label | - | wall-time | 3.0
		3.0 10 wait 3000 main@/usr/bin/server;join@/lib/libc.so.6;[lock]
		1.0 11 cpu-clock 600 pool@/usr/bin/server;task@/srv/t.py:1
		3.0 11 wait 2400 pool@/usr/bin/server;get@/lib/libc.so.6;[lock]
	END
	contains "$(perfpipe summary in.pp)" "Bound by waiting: the busy thread had work for only 20% of the time"
}

@test "a pipeline is bound by its stage that never waits" {
	samples >in.pp <<-END
		4.0 10 wait 4000 main@/usr/bin/dash;[child]
		4.0 20 cpu-clock 1000 main@/usr/bin/head
		4.0 20 wait 3000 main@/usr/bin/head;[pipe]
		4.0 30 cpu-clock 3800 main@/usr/bin/gzip
		4.0 30 wait 200 main@/usr/bin/gzip;[pipe]
		4.0 40 cpu-clock 1000 main@/usr/bin/sum
		4.0 40 wait 3000 main@/usr/bin/sum;[pipe]
	END
	contains "$(perfpipe summary in.pp)" "Bound by the CPU: the busiest of 3 threads ran 95% of the time"
}

@test "a row says how much of it the callee and the reason that it names have" {
	samples >in.pp <<-END
		1.0 10 wait 550 main@/t.py:7;get@/usr/lib/python3.11/http.py:1;[sleep]
		2.0 10 wait 200 main@/t.py:7;get@/usr/lib/python3.11/http.py:1;[network]
		3.0 10 wait 250 main@/t.py:7;put@/usr/lib/python3.11/http.py:2;[network]
	END
	contains "$(perfpipe summary in.pp)" "1.00 s  main (t.py:7) > http.py:get (75%) [sleep] (55%)"
}

@test "a command that ran many times is one row" {
	local pid
	for pid in {11..30}; do
		echo "sample | - | $pid | $pid | - | cpu-clock(ns) | 1 | 2000000 | [unsampled] | true"
	done >lines
	printf 'sample | - | %s | %s | - | cpu-clock(ns) | 1 | 5000000 | [unsampled] | %s\n' 1 1 bash 2 2 sed >>lines
	contains "$(stream <lines | perfpipe summary)" "80.0%   40.0 ms  20 times: true"
}
