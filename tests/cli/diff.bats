#!/usr/bin/env bats
load helpers
load views

# split HOT COLD: folded stacks of two functions.
split() {
	printf 'app;main;hot %s\napp;main;cold %s\n' "$1" "$2"
}

# on EVENT COUNT WEIGHT STACK ...: a stream with a sample for each three.
on() {
	printf "sample | - | - | - | - | $1 | %s | %s | %s | app\n" "${@:2}" | stream
}

# random SEED SAMPLES: samples of 200 functions whose chances are always the same.
random() {
	awk -v seed="$1" -v samples="$2" 'BEGIN {
		srand(seed)
		for (i = 0; i < samples; i++) count[int(200 * rand() ^ 3)]++
		for (f in count) print "main;group" f % 7 ";f" f, count[f]
	}'
}

@test "diff shows each function's change in share, the largest first" {
	printf 'main;hot 7500\nmain;cold 2000\nmain;gone 500\n' >a
	printf 'main;hot 10000\nmain;cold 9980\nmain;new 20\n' >b
	same "$(perfpipe diff a b | squeezed)" "\
samples: 20,000, before 10,000 (+100.0%)
SELF-A SELF-B CHANGE TOTAL-A TOTAL-B CHANGE VERDICT FUNCTION
20.0% 49.9% +29.9% 20.0% 49.9% +29.9% grew cold
75.0% 50.0% -25.0% 75.0% 50.0% -25.0% shrank hot
5.0% 0.0% -5.0% 5.0% 0.0% -5.0% shrank gone
0.0% 0.1% +0.1% 0.0% 0.1% +0.1% grew new
0.0% 0.0% +0.0% 100.0% 100.0% +0.0% main"
}

@test "a longer run of the same work is no change, unless --absolute" {
	split 7500 2500 >a
	split 22500 7500 >b
	run -0 perfpipe diff --fail-above 0 a b
	lacks "$output" grew
	run -1 perfpipe diff --absolute --fail-above 5 a b
	contains "$output" "(+200.0 points"
}

@test "under --absolute, a function is not blamed for another's gain" {
	split 7500 2500 >a
	split 2500 2500 >b
	run -1 perfpipe diff --fail-above 5 a b
	run -0 perfpipe diff --absolute --fail-above 5 a b
}

@test "the gate fails above the limit and names the function" {
	split 7500 2500 >a
	split 6500 3500 >b
	run --separate-stderr -1 perfpipe diff --fail-above 9.9 a - <b
	contains "$output" FUNCTION
	# shellcheck disable=SC2154 # run sets it.
	contains "$stderr" "self went from 25.0% to 35.0% (+10.0 points, noise 2.0): cold"
	run -0 perfpipe diff --fail-above 10 a b
}

@test "the gate sees a caller whose callees each grew a little" {
	{ echo 'main;rest 90000' && printf 'main;load;f%s 1000\n' {0..9}; } >a
	{ echo 'main;rest 80000' && printf 'main;load;f%s 2000\n' {0..9}; } >b
	run -1 perfpipe diff --fail-above 5 a b
	contains "$output" "total went from 10.0% to 20.0%"
}

@test "a large change in few samples passes, and the gate says so" {
	on 'cpu-clock(ns)' 15 15000000 hot 5 5000000 cold >a
	on 'cpu-clock(ns)' 10 10000000 hot 10 10000000 cold >b
	run -0 perfpipe diff --fail-above 5 a b
	contains "$output" "within sampling noise"
}

@test "folded nanoseconds are not taken for counts" {
	split 15015015 5005005 >a
	split 11011011 9009009 >b
	run -0 perfpipe diff --fail-above 5 a b
	contains "$output" "within sampling noise"
}

@test "folded cycles, or nanoseconds of mixed periods, have noise too" {
	split 150150157 50050051 >a
	split 134134139 66066071 >b
	split 80080087 120120121 >c
	run -0 perfpipe diff --fail-above 5 a b
	contains "$output" "fold --count"
	run -1 perfpipe diff --fail-above 5 a c
}

@test "chance alone seldom fails a gate with no margin" {
	local alarms=0
	for seed in {1..40}; do
		perfpipe diff --fail-above 0 <(random "$seed" 3000) <(random $((seed + 100)) 3000) \
			>table 2>&1 || alarms=$((alarms + 1))
	done
	contains "$(cat table)" FUNCTION
	between $alarms 0 2
}

@test "a short recording raises no alarm against a long one of the same work" {
	random 100 20000 >long
	for seed in {1..10}; do
		random "$seed" $((seed * 5)) >short
		run -0 perfpipe diff --fail-above 2 long short
		run -0 perfpipe diff --fail-above 2 short long
	done
	echo 'main;new 25' >>short
	run -1 perfpipe diff --fail-above 2 long short
}

@test "one slower kernel fails the gate, as GPU time has no sampling noise" {
	on 'gpu(ns)' 1 50000000 gemm 1 50000000 relu >a
	on 'gpu(ns)' 1 100000000 gemm 1 50000000 relu >b
	run -1 perfpipe diff --fail-above 5 a b
	contains "$output" "GPU self went from 50.0% to 66.7%"
}

@test "a change too small to show has no verdict" {
	on 'gpu(ns)' 1 50000000 gemm 1 50000000 relu >a
	on 'gpu(ns)' 1 50001000 gemm 1 50000000 relu >b
	same "$(perfpipe diff --tsv a b | cut -f 8,9)" $'-\tgemm\n-\trelu'
}

@test "a stream compares with its own folded stacks" {
	perfpipe fold --event cpu-clock "$TRAIN" | sed 's/^python;//' >b
	run -0 perfpipe diff --fail-above 0 "$TRAIN" b
	contains "$output" "gpu is left out: only the first profile has it"
	same "$(perfpipe diff --tsv "$TRAIN" b 2>/dev/null | cut -f 4,7 | sort -u)" $'+0.000\t+0.000'
}

@test "an empty or unrelated profile never passes the gate" {
	split 75 25 >a
	stream </dev/null >empty
	on 'gpu(ns)' 1 5 gemm >gpu
	run -1 perfpipe diff --fail-above 5 a empty
	contains "$output" "in the second profile, the input has no samples"
	run -1 perfpipe diff --fail-above 5 a gpu
	contains "$output" "no event in common"
}

@test "diff --svg is red where a share grew and blue where it shrank" {
	split 750 250 >a
	split 1000 1000 >b
	perfpipe diff --svg a b | sed -nE 's/<g><title>(.*)<\/title>.* fill="(#......)".*/\1 \2/p' >got
	same "$(sort got)" "\
all (2,000, 100.00%, +0.00 points) #ebebeb
app (2,000, 100.00%, +0.00 points) #ebebeb
cold (1,000, 50.00%, +25.00 points) #f15a55
hot (1,000, 50.00%, -25.00 points) #558ef1
main (2,000, 100.00%, +0.00 points) #ebebeb"
}

@test "diff's names cannot steer the terminal" {
	odd_names >a
	on 'gpu(ns)' 1 5 gemm >b
	run -1 perfpipe diff --fail-above 1 b a
	echo "$output" >got
	is_plain_text got
}

@test "diff refuses bad usage" {
	run -2 perfpipe diff "$TRAIN"
	run -2 perfpipe diff - -
	run -2 perfpipe diff --fail-above -1 "$TRAIN" "$TRAIN"
}
