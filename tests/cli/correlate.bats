#!/usr/bin/env bats
load helpers

# launch TIME PID ID STACK [TID]
launch() {
	echo "launch | $1 | $2 | ${5:-$2} | $3 | cuLaunchKernel | $4 | app"
}

# kernel START END PID ID NAME [DEVICE]
kernel() {
	echo "kernel | $1 | $2 | $3 | $4 | ${6:-0} | 7 | - | - | 1,1,1 | 1,1,1 | $5"
}

# cpu FIRST-MS LAST-MS PID TID STACK: a sample in the middle of each of those milliseconds.
cpu() {
	awk -v first="$1" -v last="$2" -v who="$3 | $4" -v stack="$5" 'BEGIN {
		for (ms = first; ms <= last; ms++)
			printf "sample | %.4f | %s | - | cpu-clock(ns) | 1 | 1000000 | %s | app\n",
				(ms + 0.5) / 1000, who, stack
	}'
}

# work START END PID ID [STACK [DEVICE]]: a kernel with its launch.
work() {
	launch "$1" "$3" "$4" "${5:-main}"
	kernel "$1" "$2" "$3" "$4" k "${6:-0}"
}

folded() {
	perfpipe correlate -q "$@" | perfpipe fold --event all
}

@test "a kernel lands on its launch's stack and weighs its duration" {
	{
		launch 1.0 10 1 'main;forward'
		launch 1.1 10 2 'main;backward'
		kernel 1.2 1.25 10 1 gemm
		kernel 1.3 1.300000007 10 2 relu
	} | stream >in.pp
	run -0 --separate-stderr perfpipe correlate --strict in.pp
	contains "$stderr" "kernels: 2 matched, 0 unmatched"
	same "$(perfpipe fold <<<"$output")" "app;main;backward;relu_[g] 7
app;main;forward;gemm_[g] 50000000"
}

@test "a sample carries the launching thread, the device, the stream, the launch time and the bytes" {
	{
		launch 1.0 10 1 main 11
		echo 'memcpy | 1.5 | 1.6 | 10 | 1 | 3 | 9 | - | - | 4096 | HtoD'
		echo 'memset | 1.7 | 1.8 | 10 | 1 | 3 | 9 | - | - | 64'
	} | stream | perfpipe correlate | perfpipe expand | grep ^sample | cut -f 2-14 | tr '\t' '|' >got
	same "$(<got)" "1.500000000|10|11|-|gpu(ns)|1|100000000|main;memcpy HtoD|app|3|9|1.000000000|4096
1.700000000|10|11|-|gpu(ns)|1|100000000|main;memset|app|3|9|1.000000000|64"
}

@test "the order of the records does not matter, even where ids have wrapped" {
	{
		launch 1.0 10 5 first_lap
		kernel 1.1 1.2 10 5 a
		kernel 400.0 400.1 10 5 late
		launch 500.0 10 4294967295 last_id
		kernel 500.1 500.2 10 4294967295 b
		launch 501.0 10 0 zero
		kernel 501.1 501.2 10 0 c
		launch 502.0 10 5 second_lap
		kernel 501.9999 502.0999 10 5 skewed
		kernel 502.1 502.2 10 5 d
	} >records
	for seed in 1 2 3 4 5 6 7 8; do
		# After many launches, work is settled as it comes if that is safe.
		{
			seq -f 'launch | 1.0 | 99 | 99 | %.0f | - | other | app' $((seed % 2 * 2000))
			awk -v seed=$seed 'BEGIN { srand(seed) } { print rand() "\t" $0 }' records | sort | cut -f 2
		} | stream | perfpipe correlate -q | perfpipe fold --count >got
		same "$(<got)" "app;[unattributed];c_[g] 1
app;first_lap;a_[g] 1
app;first_lap;late_[g] 1
app;last_id;b_[g] 1
app;second_lap;d_[g] 1
app;second_lap;skewed_[g] 1"
	done
}

@test "correlation id 0 joins nothing" {
	{ launch 1.0 10 0 first && launch 1.1 10 0 second && kernel 1.2 1.3 10 0 k; } | stream >in.pp
	run -0 --separate-stderr perfpipe correlate in.pp
	contains "$stderr" "kernels: 0 matched, 1 unmatched"
}

@test "launches without work are a loss, and unseen until the next launch's work began" {
	{
		work 1.0 1.1 10 1
		launch 2.0 10 2 taken && launch 2.5 10 3 taken
		launch 3.0 10 4 main && kernel 3.5 3.6 10 4 k
		launch 5.0 10 5 taken
	} | stream >in.pp
	run -3 --separate-stderr perfpipe correlate --strict in.pp
	contains "$stderr" "lost 3 kernels"
	same "$(grep ^range <<<"$output" | cut -f 2- | tr '\t' ' ')" \
		"2.000000000 3.500000000 10 - [unseen GPU work]
5.000000000 5.000000000 10 - [unseen GPU work]"
}

@test "a capture record holds for the work that follows it" {
	stream <<-EOF | folded >got
		launch | 1.0 | 10 | 10 | 1 | cuGraphLaunch | replay | app
		capture | 10 | 3 | 0 | first
		capture | 11 | 3 | 1 | of_another_process
		kernel | 1.1 | 1.100000001 | 10 | 1 | 0 | 7 | 3 | 0 | - | - | k
		kernel | 1.2 | 1.200000002 | 10 | 1 | 0 | 7 | 3 | 1 | - | - | k
		capture | 10 | 3 | 0 | second
		memset | 1.3 | 1.300000003 | 10 | 1 | 0 | 7 | 3 | 0 | 8
	EOF
	same "$(<got)" "app;replay;[captured];first;k_[g] 1
app;replay;[captured];second;memset_[g] 3
app;replay;k_[g] 2"
}

@test "--sum gives the same totals, with one sample for each stack, thread and device" {
	"$PROGRAMS/gpu_records" bulk 5000 >1.ppgpu
	"$PROGRAMS/gpu_records" sampler >2.ppgpu
	"$PROGRAMS/gpu_records" sampler 200 >3.ppgpu
	perfpipe correlate -q ./*.ppgpu >each.pp
	perfpipe correlate -q --sum ./*.ppgpu >sums.pp
	for options in --pid "--tid --count"; do
		# shellcheck disable=SC2086 # There are two of them.
		diff <(perfpipe fold $options each.pp) <(perfpipe fold $options sums.pp)
	done
	same "$(perfpipe fold --count sums.pp | total)" 5014
	same "$(grep -c ^sample sums.pp)" 1012
}

@test "time never makes or breaks a match" {
	{
		launch 9000.0 10 1 on_another_clock
		launch - 10 2 untimed
		launch 1.0 10 4 nearest
		kernel 1.0 1.1 10 1 a
		kernel 1.0 1.1 10 2 b
		kernel 1.0 1.1 10 3 c
	} | stream | folded >got
	same "$(<got)" "app;[unattributed];c_[g] 100000000
app;on_another_clock;a_[g] 100000000
app;untimed;b_[g] 100000000"
}

@test "equal ids of other processes and hosts are kept apart" {
	{ launch 1.0 10 1 a10 && launch 1.0 20 1 a20; } | stream host=a >launches.pp
	launch 1.0 10 1 b10 | stream host=b >>launches.pp
	kernel 1.1 1.100000001 10 1 k | stream host=b >kernels.pp
	{ kernel 1.1 1.100000002 10 1 k && kernel 1.1 1.100000003 20 1 k; } | stream host=a >>kernels.pp
	same "$(folded launches.pp kernels.pp)" "app;a10;k_[g] 2
app;a20;k_[g] 3
app;b10;k_[g] 1"
}

@test "work without a launch is kept, and reported" {
	{ work 1.0 1.1 10 1 && kernel 1.2 1.3 10 2 orphan && kernel 1.2 1.3 10 - orphan; } | stream >in.pp
	run -3 --separate-stderr perfpipe correlate --strict in.pp
	contains "$stderr" "kernels: 1 matched, 2 unmatched"
	contains "$(perfpipe fold --count <<<"$output")" "app;[unattributed];orphan_[g] 2"
	contains "$output" $'lost\t-\t-\tcorrelate\t2\t'
}

@test "zero matches is a loud warning with the likely cause" {
	run -0 perfpipe correlate <(kernel 1.2 1.3 10 2 k | stream)
	contains "$output" "NO KERNEL MATCHED"
	contains "$output" "no launch records"
	run -0 perfpipe correlate <({ launch 1.0 11 2 main && kernel 1.2 1.3 10 2 k; } | stream)
	contains "$output" "other processes"
	run -0 perfpipe correlate <({ launch 1.0 10 1 main && kernel 1.2 1.3 10 2 k; } | stream)
	contains "$output" "other correlation ids"
	run -0 perfpipe correlate <(launch 1.0 10 1 main | stream)
	contains "$output" "lost 1 kernel: they were launched but are not on record"
	run -0 perfpipe correlate <(stream </dev/null)
	contains "$output" "no GPU work"
}

@test "work without times, and what earlier stages dropped, is counted" {
	{
		work 1.0 1.1 10 1
		kernel 0 0 10 1 k && kernel 1.5 0 10 1 k && kernel - - 10 1 k
		echo 'lost | - | 10 | cupti | 40 | no buffer | records'
	} | stream >in.pp
	run -0 --separate-stderr perfpipe correlate in.pp
	contains "$stderr" "lost 3 GPU records"
	contains "$stderr" "43 records dropped"
	contains "$output" "no buffer"
}

@test "other records pass through" {
	{
		cpu 0 0 10 10 main
		echo 'range | 1.0 | 2.0 | 10 | 10 | epoch'
		echo 'counter | 1.0 | gpu0 | power | 70.5 | W'
		echo 'novelty | 1 | 2'
	} | stream >in.pp
	same "$(perfpipe correlate in.pp | perfpipe expand | grep '^[a-z]')" \
		"$(perfpipe expand in.pp | grep '^[a-z]')"
}

@test "the profiler's frames are trimmed from stacks that perf took" {
	stream <<-EOF | folded >got
		dso | 1 | /usr/lib/libcuda.so.1
		dso | 2 | /usr/lib/libcupti.so.13
		dso | 3 | /opt/libperfpipe_cupti.so
		frame | 1 | - | - | - | main
		frame | 2 | - | 1 | 10 | cuLaunchKernel
		frame | 3 | - | 1 | 20 | -
		frame | 4 | - | 2 | 30 | -
		frame | 5 | - | 3 | 40 | perfpipe_launch_marker
		frame | 6 | - | 1 | 58 | [libcuda.so.1+0x50]
		stack | 1 | 1,2,6,3,4,5
		$(work 1.0 1.000000001 10 1 1)
	EOF
	same "$(<got)" "app;main;cuLaunchKernel;k_[g] 1"
}

@test "more work before its launches than memory holds is joined all the same" {
	"$PROGRAMS/gpu_records" bulk 320000 | perfpipe cupti-dump >all.pp
	{ grep -v ^launch all.pp && grep -v ^kernel all.pp; } >apart.pp
	same "$(folded apart.pp | cksum)" "$(folded all.pp | cksum)"
	same "$(folded apart.pp | total)" 640000000
	TMPDIR=$PWD/missing run -1 perfpipe correlate apart.pp
	contains "$output" "set TMPDIR"
}

@test "--idle gives the stacks that ran in the gaps, and no others" {
	{
		work 0.010 0.020 10 1 && work 0.050 0.060 10 2 && work 0.070 0.080 10 3
		cpu 0 9 10 10 'main;start_up' && cpu 10 19 10 10 'main;wait' && cpu 20 49 10 10 'main;load'
		cpu 50 59 10 10 'main;wait' && cpu 60 69 10 10 'main;log' && cpu 70 99 10 10 'main;finish'
	} | sort -r | stream >in.pp
	same "$(folded --idle in.pp)" "app;main;load 30000000
app;main;log 10000000"
	same "$(perfpipe correlate --idle in.pp | grep ^counter | cut -f 3-5 | tr '\t\n' '  ')" \
		"gpu0 busy 30000000 gpu0 idle 40000000 "
}

@test "--with-idle gives all three events, and can be run again on its own output" {
	{ work 0.010 0.020 10 1 && work 0.050 0.060 10 2 && cpu 0 59 10 10 main; } | stream >in.pp
	perfpipe correlate --with-idle in.pp >once.pp
	perfpipe correlate --with-idle once.pp >twice.pp
	for file in once.pp twice.pp; do
		same "$(perfpipe fold --event cpu-clock $file | total)" 60000000
		same "$(perfpipe fold --event gpu $file | total)" 20000000
		same "$(perfpipe fold --event gpu-idle $file | total)" 30000000
		same "$(grep -c ^counter $file)" 2
	done
}

@test "idle time goes to the launching thread, then to helpers, then to the next launch" {
	{
		work 0.000 0.010 10 1 && work 0.110 0.120 10 2 'main;next_batch'
		cpu 10 29 10 10 'main;collate' && cpu 10 39 30 30 'worker;decode' && cpu 10 109 0 0 swapper
	} | stream | folded --idle >got
	same "$(<got)" "app;main;collate 20000000
app;main;next_batch;[waiting for this launch] 50000000
app;worker;decode 30000000"
}

@test "threads that run side by side share the idle time" {
	{
		work 0.000 0.010 10 1 && work 0.050 0.060 10 2
		cpu 10 49 30 30 one && cpu 10 49 31 31 two
	} | stream | folded --idle >got
	same "$(<got)" "app;one 20000000
app;two 20000000"
}

@test "gaps shorter than the sampling period still land on what ran in them" {
	# Of every 70 us the GPU works 49 and waits 21, in which the CPU is in prepare().
	awk 'BEGIN {
		for (i = 0; i < 10000; i++) {
			printf "launch | %.6f | 10 | 10 | %d | - | main | app\n", 1 + i * 70e-6, i
			printf "kernel | %.6f | %.6f | 10 | %d | 0 | 7 | - | - | - | - | k\n",
				1 + i * 70e-6, 1 + i * 70e-6 + 49e-6, i
		}
		for (us = 0; us < 699000; us += 1003)
			printf "sample | %.6f | 10 | 10 | - | cpu-clock(ns) | 1 | 1003000 | %s | app\n",
				1 + us / 1e6, us % 70 < 49 ? "synchronize" : "prepare"
	}' | stream | folded --idle >got
	same "$(total <got)" $((9999 * 21000))
	between "$(share prepare <got)" 97 100
	lacks "$(<got)" synchronize
}

@test "a GPU is idle only when no stream and no process has work on it" {
	{
		work 0.000 0.030 10 1 && work 0.010 0.020 10 2 && work 0.060 0.070 10 3
		work 0.025 0.050 20 1
	} | stream | folded --idle >got
	same "$(total <got)" 10000000
}

@test "ranks whose GPUs are all device 0 are told apart by UUID" {
	{
		work 0.000 0.010 10 1 && work 0.050 0.060 10 2 && cpu 10 49 10 10 straggler
		work 0.000 0.060 20 1 && cpu 0 59 20 20 other_rank
		echo 'label | 10 | gpu0.uuid | GPU-a' && echo 'label | 20 | gpu0.uuid | GPU-b'
	} | stream | folded --idle >got
	same "$(<got)" "app;straggler 40000000"
}

@test "the time between two programs is not idle time" {
	{ work 1.0 1.1 10 1 && work 1.2 1.3 10 2 && work 900.0 900.1 20 1; } | stream >in.pp
	run -0 --separate-stderr folded --idle in.pp
	same "$output" "app;main;[waiting for this launch] 100000000"
	contains "$stderr" "no timed CPU samples"
}

@test "--idle says when the CPU samples are on another clock" {
	{ work 0.000 0.010 10 1 && work 0.050 0.060 10 2; } | stream clock=monotonic >gpu.pp
	cpu 10 49 10 10 load | stream clock=perf >cpu.pp
	run -0 perfpipe correlate --idle cpu.pp gpu.pp
	contains "$output" "not on the GPU's clock"
}
