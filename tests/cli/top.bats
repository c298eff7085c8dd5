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
		$'samples\t3\t1234570\tmain\nsamples\t1234567\t1234567\twalk'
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

@test "folded numbers are time only if they are multiples of a period, and not by chance" {
	local numbers expected
	while IFS='|' read -r numbers expected; do
		same "$(tr ' ' '\n' <<<"$numbers" | awk '{ print "f" NR, $1 }' | perfpipe top | sed -n 1p)" "$expected"
	done <<-EOF
		12345|samples: 12,345
		37500 12500|samples: 50,000
		750000 250000|samples: 1,000,000
		7500000 2500000|samples: 10,000,000
		60606060 40404040|CPU: 101 ms in 10 samples
		7007007|CPU: 7.01 ms in 7 samples
		$(seq -s ' ' 250000 250000 2000000)|CPU: 9.00 ms in 36 samples
		$(seq -s ' ' 10000 10000 80000)|samples: 360,000
	EOF
}

@test "rounding a folded file's decimals is not silent" {
	run -0 perfpipe top <(printf 'a.b 0.4\nc 2.6\n')
	contains "$output" "decimals are rounded"
	lacks "$(echo 'a.b 3' | perfpipe top 2>&1)" decimals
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
	for by in function line binary thread process container device host rank; do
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
