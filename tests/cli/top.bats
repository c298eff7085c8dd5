#!/usr/bin/env bats
load helpers
load views

# rank NUMBER HOST SAMPLES: a rank's stream, at 1 ms a sample.
rank() {
	stream "host=$2"$'\t'"rank=$1" <<-EOF
		sample | 5.0 | 7 | 7 | - | cpu-clock(ns) | 1 | 1000000 | main | app
		sample | 7.5 | 7 | 7 | - | cpu-clock(ns) | $(($3 - 1)) | $((($3 - 1) * 1000000)) | main | app
	EOF
}

@test "top gives self and total time in real units" {
	same "$(perfpipe top --event cpu-clock -n 5 "$TRAIN")" "\
CPU: 100 ms in 10 samples
   SELF  SELF%    TOTAL  TOTAL%    KIND  FUNCTION
60.0 ms  60.0%  60.0 ms   60.0%  native  check_shapes
20.0 ms  20.0%  20.0 ms   20.0%     JIT  compiled_loop
20.0 ms  20.0%  20.0 ms   20.0%  kernel  vfs_read
   0 ns   0.0%   100 ms  100.0%  Python  train.py:main
   0 ns   0.0%  80.0 ms   80.0%  Python  train.py:step
and 2 more; --limit 0 shows all"
}

@test "top has a table for each event, with calls and mean time for kernels" {
	perfpipe top "$TRAIN" | squeezed >table
	same "$(grep ': ' table)" $'CPU: 100 ms in 10 samples\nGPU: 50.0 ms in 3 calls\nGPU idle: 19.0 ms\nEnergy: 15.0 J'
	contains "$(cat table)" "48.0 ms 96.0% 48.0 ms 96.0% 2 24.0 ms GPU void gemm<float, 128>"
}

@test "a weight that rounds up takes the next unit" {
	local weight expected
	while read -r weight expected; do
		echo "sample | - | - | - | - | gpu-idle(ns) | 1 | $weight | main | -" | stream >in.pp
		same "$(perfpipe top in.pp | sed -n 1p)" "GPU idle: $expected"
	done <<-EOF
		999 999 ns
		9996 10.0 us
		99960 100 us
		999600 1.00 ms
		18446744073709551615 18446744074 s
	EOF
}

@test "a recursive function counts once in its total, and --tsv is exact" {
	printf 'main;walk;walk;walk 1234567\nmain 3\n' >in.folded
	same "$(perfpipe top --tsv --sort total in.folded | cut -f 1,2,4,9)" \
		$'weight\t3\t1234570\tmain\nweight\t1234567\t1234567\twalk'
}

@test "the names of folded stacks are shown as they are" {
	printf 'burn (train.py:7) 2\nschedule_[k] 1\n' | perfpipe top --tsv | cut -f 8,9 >got
	same "$(cat got)" $'native\tburn (train.py:7)\nkernel\tschedule'
}

@test "folded stacks are read whatever their names, blanks and line ends" {
	local line
	for line in 'a;f 3\r\n' 'a b;f\t3\n' 'a;f 3' '{"a":1};f 3\n' '[{a}];f 3\n' '#a;f 3\n' 'power.draw;f 3\n'; do
		same "$(printf %b "$line" | perfpipe top --tsv -n 1 | cut -f 2,9)" $'3\tf'
	done
}

@test "folded numbers have no unit, and tell of samples only if they are multiples of a period" {
	local numbers expected
	while IFS='|' read -r numbers expected; do
		same "$(tr ' ' '\n' <<<"$numbers" | awk '{ print "f" NR, $1 }' | perfpipe top | sed -n 1p)" "$expected"
	done <<-EOF
		12345|weight: 12,345
		37500 12500|weight: 50,000
		750000 250000|weight: 1,000,000
		7500000 2500000|weight: 10,000,000
		60606060 40404040|weight: 101,010,100 in 10 samples
		7007007|weight: 7,007,007 in 7 samples
		$(seq -s ' ' 250000 250000 2000000)|weight: 9,000,000 in 36 samples
		$(seq -s ' ' 10000 10000 80000)|weight: 360,000
	EOF
}

@test "a folded file's decimals are kept" {
	run -0 perfpipe top <(printf 'a.b 0.4\nc 2.6\n')
	contains "$output" "weight: 3.00"
	contains "$(grep 'a\.b$' <<<"$output")" " 0.4 "
}

@test "samples with no stack still add up to the whole" {
	echo "sample | - | - | - | - | cycles(count) | 1 | 9 | - | app" | stream | perfpipe top --tsv >got
	same "$(cut -f 2,3,9 got)" $'9\t100.000\t[unknown]'
}

@test "top --by line and binary" {
	contains "$(perfpipe top --by line --tsv -e cpu-clock "$TRAIN" | cut -f 4,9)" \
		$'20000000\ttrain.py:step (/opt/demo/train.py:22)'
	same "$(perfpipe top --by binary --tsv -e cpu-clock -n 1 "$TRAIN" | cut -f 2,9)" \
		$'60000000\t/opt/demo/libtorch.so'
}

@test "top --by thread, process, container and device" {
	local by expected
	while read -r by expected; do
		same "$(perfpipe top --by "$by" --tsv -e gpu "$TRAIN" | cut -f 2,6)" $'50000000\t'"$expected"
	done <<-EOF
		thread thread 4102 on node7 (python)
		process process 4102 on node7 (python)
		container trainer
		device device 0 of rank 0 on node7
	EOF
}

@test "top --by rank shows the straggler" {
	{ rank 10 b 1000 && rank 2 a 1000 && rank 3 b 1500 && rank 0 a 1050; } >job.pp
	same "$(perfpipe top --by rank job.pp | squeezed)" "\
CPU: 4.55 s in 4,550 samples
TOTAL TOTAL% SAMPLES ELAPSED VS-MEDIAN RANK
1.50 s 33.0% 1,500 2.50 s +50.0% rank 3 on b: straggler
1.05 s 23.1% 1,050 2.50 s +5.0% rank 0 on a
1.00 s 22.0% 1,000 2.50 s +0.0% rank 2 on a
1.00 s 22.0% 1,000 2.50 s +0.0% rank 10 on b"
	same "$(perfpipe top --by host --tsv job.pp | cut -f 2,7)" $'2500000000\tb: straggler\n2050000000\ta'
}

@test "a rank with too few samples to tell is no straggler" {
	{ rank 0 a 10 && rank 1 a 15; } | perfpipe top --by rank >got
	contains "$(cat got)" "+50.0%"
	lacks "$(cat got)" straggler
}

@test "names cannot steer the terminal" {
	odd_names >odd.pp
	for by in function line binary own own-line module comm thread process container device host rank; do
		perfpipe top --by $by odd.pp
		perfpipe top --by $by --tsv odd.pp
	done >got 2>&1
	is_plain_text got
	contains "$(cat got)" '\x1b[2J\xff\xc2\x9b'
}

@test "colour and cut names are for a terminal only" {
	need script
	printf '%0200d_function 1\n' 0 >in.folded
	TERM=xterm NO_COLOR='' script -qec 'stty cols 80; unset NO_COLOR; perfpipe top in.folded' /dev/null >shown
	contains "$(cat shown)" $'\e[1m'
	same "$(tail -n 1 shown | tr -d '\r\n' | wc -c)" 80
	contains "$(perfpipe top in.folded)" _function
}

@test "an empty result says why" {
	run --separate-stderr -0 perfpipe top --event cycles "$TRAIN"
	same "$output" ""
	# shellcheck disable=SC2154 # run sets it.
	contains "$stderr" "no event is named cycles"
	echo "kernel | 1.0 | 2.0 | 1 | 1 | 0 | 7 | - | - | - | - | gemm" | stream >raw.pp
	run -0 perfpipe top raw.pp
	contains "$output" "perfpipe correlate"
}

@test "a cut stream is shown, with its loss" {
	head -n 25 "$TRAIN" >cut.pp
	run -3 perfpipe top --strict cut.pp
	contains "$output" "lost"
	contains "$output" "CPU: 10.0 ms in 1 sample"
}

@test "a Java method that ran both interpreted and compiled is one row" {
	printf '%s\n' 'Svc.main_[0];Svc.work_[j] 6' 'Svc.main_[0];Svc.work_[0];Svc.work_[1] 1' \
		'Svc.main_[0];Svc.work_[0] 3' | perfpipe unfold --pid 7 | perfpipe top >got
	same "$(awk '$NF == "Svc.work" { print $1, $3, $5 }' got)" "10 10 runtime"
}

@test "top --by own charges a stack to the deepest frame of the user's, and adds up to the whole" {
	pandas_job >job.pp
	same "$(perfpipe top --by own --tsv job.pp | cut -f 3,5,9)" "\
69.000	69.000	etl.py:score
20.000	20.000	etl.py:score_all
6.000	6.000	[no own code]
5.000	5.000	[unsampled]
0.000	89.000	etl.py:<module>"
	same "$(perfpipe top --by own-line --tsv -n 1 job.pp | cut -f 3,9)" $'50.000\tetl.py:score (/srv/etl.py:15)'
}

@test "--own and PERFPIPE_OWN replace the rule" {
	pandas_job >job.pp
	same "$(perfpipe top --by own --own /pandas/ --tsv -n 1 job.pp | cut -f 3,9)" $'50.000\tapply.py:inner'
	same "$(PERFPIPE_OWN=json perfpipe top --by own --tsv job.pp | cut -f 3,9 | grep dumps)" \
		$'20.000\t__init__.py:dumps'
	contains "$(perfpipe top --by own --own nothing job.pp 2>&1)" "no frame is in your own code"
	run -2 perfpipe top --own '(' job.pp
}

@test "libraries are not the user's, in any language or place" {
	local flags binary name file module
	while IFS='|' read -r flags binary name file module; do
		stream >in.pp <<-END
			dso | 1 | /home/me/app
			dso | 2 | $binary
			dso | 3 | /data/env/bin/python3.13
			frame | 1 | - | 1 | 10 | mine | - | /home/me/app.c | 3
			frame | 2 | $flags | 2 | 20 | $name | - | $file | 4
			frame | 3 | - | 3 | 30 | main
			stack | 1 | 3,1,2
			sample | - | 1 | 1 | - | cpu-clock(ns) | 1 | 5 | 1 | app
		END
		same "$name: $(perfpipe top --by own --tsv -n 1 in.pp | cut -f 9)" "$name: mine"
		same "$(perfpipe top --by module --tsv -n 1 in.pp | cut -f 9)" "$module"
	done <<-'END'
		-|/usr/lib/x86_64-linux-gnu/libz.so.1|deflate|-|libz.so.1
		-|/opt/glibc/libc.so.6|malloc|malloc.c|app
		-|/data/env/lib/libmkl_core.so.2|mkl_blas|-|libmkl_core.so.2
		i|/home/me/app|push_back|/usr/include/c++/12/bits/stl_vector.h|std
		-|/home/me/app|void std::sort<int*>(int*, int*)|-|app
		-|/home/me/app|<alloc::vec::Vec<T> as core::ops::Drop>::drop|-|app
		-|/home/me/app|__rustc::__rdl_alloc|-|app
		i|/home/me/app|next|/rustc/90b35a/library/core/src/iter/range.rs|std
		-|/home/me/app|parse|/home/me/.cargo/registry/src/index-6f17/serde_json-1.0.9/src/de.rs|serde_json
		-|/home/me/app|net/http.(*conn).serve|/usr/local/go/src/net/http/server.go|net/http
		-|/home/me/app|github.com/lib/pq.(*conn).recv|/home/me/go/pkg/mod/github.com/lib/pq@v1.10.9/conn.go|github.com/lib/pq
		p|-|linear|/home/me/.venv/lib/python3.12/site-packages/torch/nn/functional.py|torch
		p|-|loads|/data/env/lib/python3.13/json/__init__.py|json
		p|-|__eq__|<string>|<string>
		j|-|handle|/srv/node_modules/@scope/router/index.js|@scope/router
		j|-|JS:*readFile node:fs:10:2|-|node
		j|-|JS:~parse file:///srv/my app/node_modules/qs/index.js:3:14|-|qs
		j|-|java.util.HashMap.get|-|java.util
		r|-|call|/var/lib/gems/3.1.0/gems/rack-3.0.8/lib/rack.rb|rack
	END
}

@test "top --by module gives the interpreter's and libc's time to the package that called them" {
	same "$(pandas_job | perfpipe top --by module --tsv -n 3 | cut -f 3,5,9)" \
		$'50.000\t69.000\tpandas\n20.000\t20.000\tjson\n19.000\t19.000\tnumpy'
}

@test "top --by module gives a model's work to the innermost nn.Module, backward too" {
	local model='main@/t.py:1;Block.forward@/t.py:5' linear=Linear.forward@/v/site-packages/torch/linear.py:2
	samples >in.pp <<-END
		1.0 10 gpu 30 $model;$linear;gemm_[g]
		1.1 10 gpu 60 $model;$linear;[autograd backward];AddmmBackward0;gemm_[g]
		1.2 10 gpu 10 $model;add_[g]
	END
	same "$(perfpipe top --by module --tsv -n 2 in.pp | cut -f 3,5,9)" \
		$'90.000\t90.000\tLinear\n10.000\t100.000\tBlock'
}

@test "top --sort total leaves out what only passes its weight on, but never the user's code" {
	same "$(pandas_job | perfpipe top --sort total --tsv -n 5 | cut -f 9)" "\
etl.py:<module>
_PyEval_EvalFrameDefault
etl.py:score
frame.py:apply
__init__.py:dumps"
}

@test "top --by comm and process name the slow compile" {
	local cc1='/usr/lib/gcc/cc1 -quiet -I include -imultiarch x86_64-linux-gnu -DNDEBUG'
	stream >in.pp <<-END
		label | 1 | cmdline | $cc1 small.c -dumpbase small.c -O2
		label | 2 | cmdline | $cc1 src/big.c -dumpbase big.c -O2
		sample | 1.0 | 1 | 1 | - | cpu-clock(ns) | 1 | 100000000 | main | cc1
		sample | 2.0 | 2 | 2 | - | cpu-clock(ns) | 1 | 800000000 | main | cc1
		sample | 3.0 | 3 | 3 | - | cpu-clock(ns) | 1 | 100000000 | main | ld
	END
	same "$(perfpipe top --by comm in.pp | squeezed | tail -n 2)" "\
900 ms 90.0% 2 1.00 s 2 cc1 (most, 800 ms: cc1 ... src/big.c ...)
100 ms 10.0% 1 0 ns 1 ld"
	same "$(perfpipe top --by process --tsv -n 1 in.pp | cut -f 6)" \
		"process 2 (cc1): $cc1 src/big.c -dumpbase big.c -O2"
}

@test "top --by device tells GPUs apart by UUID" {
	stream >in.pp <<-END
		label | 1 | gpu0.uuid | GPU-aaaa
		label | 2 | gpu0.uuid | GPU-bbbb
		label | 3 | gpu1.uuid | GPU-bbbb
		sample | 1.0 | 1 | 1 | - | gpu(ns) | 1 | 1 | k | app | 0
		sample | 1.0 | 2 | 2 | - | gpu(ns) | 1 | 2 | k | app | 0
		sample | 1.0 | 3 | 3 | - | gpu(ns) | 1 | 4 | k | app | 1
	END
	same "$(perfpipe top --by device --tsv in.pp | cut -f 2,6)" $'6\tdevice 0 (GPU-bbbb)\n1\tdevice 0 (GPU-aaaa)'
}

@test "top takes a span of time, cuts a wait to it, and adds waiting to CPU time as wall" {
	samples >in.pp <<-END
		1.0 10 cpu-clock 100 main;early
		2.5 10 cpu-clock 100 main;late
		5.0 10 wait 3000 main;fetch;[sleep]
	END
	same "$(perfpipe top --from +1 --to +3 --event wall --tsv -n 2 in.pp | cut -f 1,2,9)" \
		$'wall\t2000000000\t[sleep]\nwall\t100000000\tlate'
	contains "$(perfpipe top --from +9 in.pp 2>&1)" "no sample is between --from and --to"
}

@test "on a real GPU recording, own rows are the script's and not CUDA's or autograd's" {
	perfpipe top --by own --event gpu --tsv -n 0 "$DATA/examples/gpu-out" | cut -f 9 >got
	grep -qx train.py:step got
	run -1 grep -v '^train.py:\|^\[' got
	samples <<<'1.0 10 gpu 5 step@/t.py:1;[autograd backward];MulBackward0;torch::autograd::AccumulateGrad;cuLaunchKernel;k_[g]' |
		perfpipe top --by own --tsv | cut -f 9 >got
	same "$(cat got)" t.py:step
}

@test "top and tree set parked threads apart, say so, and count them on request" {
	local row tid ms event stack view
	for row in '10 200 cpu-clock main;work' '10 800 wait main;[network]' '11 1000 wait pool;[lock]' \
		'12 1000 wait pool;[lock]' '13 300 wait save;[disk]'; do
		read -r tid ms event stack <<<"$row"
		echo "sample | - | 10 | $tid | - | $event(ns) | 20 | ${ms}000000 | $stack | app | - | - | - | - | ,/home/me/app;m"
	done | stream >in.pp
	for view in top tree; do
		contains "$(perfpipe $view --event wait in.pp 2>said)" "Waiting: 1.10 s"
		same "$(<said)" "$view: set apart 2.00 s that threads waited with nothing to do; --parked counts it"
		contains "$(perfpipe $view --event wall in.pp)" "Running and waiting: 1.30 s"
		contains "$(perfpipe $view --event wait --parked in.pp 2>said)" "Waiting: 3.10 s"
		perfpipe $view --event cpu in.pp 2>>said
		same "$(<said)" ""
	done
	contains "$(perfpipe top --by thread --event wait in.pp)" "Waiting: 3.10 s"
	contains "$(perfpipe select --tid 11 in.pp | perfpipe top)" "Waiting: 1.00 s"
}

@test "a library that calls back into an interpreter is not charged for the script" {
	stream >in.pp <<-END
		sample | - | 1 | 1 | - | cpu-clock(ns) | 1 | 9 | find;rb_vm_exec | ruby | - | - | - | - | ,/usr/lib/pathname.so;,/usr/lib/libruby.so
		sample | - | 1 | 1 | - | cpu-clock(ns) | 1 | 1 | find;rb_str_new | ruby | - | - | - | - | ,/usr/lib/pathname.so;,/usr/lib/libruby.so
	END
	same "$(perfpipe top --by module --tsv in.pp | cut -f 2,9)" $'9\tlibruby.so\n1\tpathname.so'
}

@test "HotSpot's stubs and a stripped program's Go library are not the user's" {
	local row
	for row in j:flush_icache_stub j:resolve_virtual_call j:g1_post_barrier_slow \
		'j:counter_overflow Runtime1 stub' ':net/http.(*conn).serve' :fmt.Sprintf; do
		echo "sample | - | 1 | 1 | - | cpu-clock(ns) | 1 | 1 | sort.part.0;${row#*:} | app | - | - | - | - | ,/home/me/app;${row%%:*},/home/me/app"
	done | stream >in.pp
	same "$(perfpipe top --by own --tsv in.pp | cut -f 2,9)" $'6\tsort.part.0'
}

@test "the Go runtime's monitor thread is parked, however short its sleeps" {
	stream >in.pp <<-END
		sample | - | 1 | 1 | - | wait(ns) | 1 | 1000000000 | main.main;[disk] | app | - | - | - | - | ,/home/me/app;m
		sample | - | 1 | 2 | - | wait(ns) | 999 | 1000000000 | runtime.sysmon;[sleep] | app | - | - | - | - | ,/home/me/app;m
	END
	contains "$(perfpipe top in.pp)" "Waiting: 1.00 s"
}

@test "a process goes by its name after exec(), in whatever order its samples come" {
	stream >in.pp <<-END
		sample | 2.0 | 7 | 7 | - | wait(ns) | 1 | 5 | main | cc1
		sample | 1.0 | 7 | 7 | - | wait(ns) | 1 | 5 | main | make
	END
	contains "$(perfpipe top --by process in.pp)" "process 7 (cc1)"
}

@test "top opens a folder that has only what report wrote" {
	mkdir out
	pandas_job >out/profile.pp
	perfpipe top out | diff -u <(perfpipe top out/profile.pp) -
}

@test "code that was compiled from a string is the user's only where no script is" {
	local generated='<lambda>@<string>:1' command='main@<string>:2'
	same "$(samples <<<"1.0 10 cpu-clock 5 load@/srv/etl.py:3;$command" | perfpipe top --by own --tsv -n 1 | cut -f 9)" etl.py:load
	same "$(samples <<<"1.0 10 cpu-clock 5 $command;$generated" | perfpipe top --by own --tsv -n 1 | cut -f 9)" '<string>:main'
}

@test "top --sort total leaves out _start when a long start-up is under it too" {
	samples >in.pp <<-END
		1.0 10 cpu-clock 70 _start@/usr/bin/python3.11;<module>@/srv/etl.py:30
		2.0 10 cpu-clock 30 _start@/usr/bin/python3.11;Py_Initialize@/usr/bin/python3.11
	END
	same "$(perfpipe top --sort total --tsv -n 1 in.pp | cut -f 9)" "etl.py:<module>"
}
