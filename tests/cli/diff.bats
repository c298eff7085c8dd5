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
weight: 20,000, before 10,000 (+100.0%)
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

@test "diff --svg is red where a weight grew, blue where it shrank, and grey where it did neither" {
	printf 'main;%s\n' 'same 6230' 'slow 3000' 'less 2000' >a
	printf 'main;%s\n' 'same 6240' 'slow 9000' 'less 100' >b
	perfpipe diff --svg a b | sed -nE 's/<g><title>(.*)<\/title>.* fill="(#......)".*/\1 \2/p' >got
	same "$(sort got)" "\
all (15,340, 100.00%; before 11,230, 100.00%) #f15a55
less (100, 0.65%; before 2,000, 17.81%) #558ef1
main (15,340, 100.00%; before 11,230, 100.00%) #f15a55
same (6,240, 40.68%; before 6,230, 55.48%) #ebebeb
slow (9,000, 58.67%; before 3,000, 26.71%) #f15a55"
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

# timed WORK-MS [MS STACK]...: a recording with that much CPU time, and those waits.
timed() {
	local wall=$1
	echo "1.0 10 cpu-clock $1 main@/t.py:9;work@/t.py:2;pow@/lib/libm.so.6"
	for ((i = 2; i < $#; i += 2)); do
		echo "9.0 10 wait ${*:i:2}"
		wall=$((wall + ${!i}))
	done
	echo "label | - | wall-time | $((wall / 1000)).$(printf %03d $((wall % 1000)))"
}

NAP='main@/t.py:8;fetch@/t.py:5;nanosleep@/lib/libc.so.6;[sleep]'

@test "diff says when the whole changed, though no share did" {
	timed 1000 | samples >a
	timed 2000 | samples >b
	run --separate-stderr -0 perfpipe diff --fail-above 5 a b
	contains "$stderr" "the whole changed: wall time went from 1.00 s to 2.00 s, 2.00 times as much"
	contains "$stderr" "CPU went from 1.00 s to 2.00 s, 2.00 times as much; shares hide that"
	run --separate-stderr -0 perfpipe diff a <(timed 1030 | samples)
	same "$stderr" ""
}

@test "the gate names the user's function, and not the library under it or the callers above" {
	run -1 perfpipe diff --absolute --fail-above 5 <(timed 1000 | samples) <(timed 2000 | samples)
	same "$(grep regression <<<"$output" | sed 's/ (.*)//')" "\
diff: regression: CPU self went from 1.00 s to 2.00 s: t.py:work
diff: regression: CPU total went from 1.00 s to 2.00 s: [all]"
}

@test "a new sleep fails the gate, even if the earlier run never waited" {
	timed 1000 | samples >a
	timed 1000 2000 "$NAP" | samples >b
	run -1 perfpipe diff --absolute --fail-above 5 a b
	contains "$output" "Waiting self went from 0 ns to 2.00 s (+200.0 points, noise 5.0): t.py:fetch"
	run -1 perfpipe diff --fail-above 5 a b
	run -0 perfpipe diff --absolute --fail-above 5 b a
}

@test "waits that are small, unrecorded before, or the machine's doing pass the gate" {
	timed 1000 1 "$NAP" | samples >a
	run -0 perfpipe diff --absolute --fail-above 5 a <(timed 1000 30 "$NAP" | samples)
	run -0 perfpipe diff --absolute --fail-above 5 a <(timed 1000 900 'main@/t.py:9;[runnable]' | samples)
	timed 1000 2000 "$NAP" | samples >b
	run -0 perfpipe diff --absolute --fail-above 5 <(grep -v 'wait(ns)' b) b
}

# gate OPTION "MS..." "MS...": compares repeats with those CPU times.
gate() {
	local files=() earlier=$(($(wc -w <<<"$2"))) ms
	for ms in $2 $3; do
		files+=("run${#files[@]}")
		timed "$ms" | samples >"${files[-1]}"
	done
	perfpipe diff --absolute --fail-above 5 "$1" --runs $earlier "${files[@]}"
}

@test "with repeats, a change counts only if every later run is beyond every earlier one" {
	run -0 gate --drift=0 '10000 14000 10000' '15000 13000 15000'
	contains "$output" "CPU: 14.3 s in the mean of 3 runs, before 11.3 s"
	contains "$output" "within the noise between runs"
	run -1 gate --drift=0 '10000 12000 10000' '15000 13000'
	contains "$output" "went from 10.7 s to 14.0 s"
}

@test "--drift allows for a slower machine" {
	run -1 gate --drift=0 10000 12000
	run -0 gate --drift=25 10000 12000
	run -1 gate --drift=25 10000 13000
}

@test "--drift does not excuse a function that grew alone" {
	samples <<<$'1.0 10 cpu-clock 10000 hot\n1.0 10 cpu-clock 10000 cold' >a
	samples <<<$'1.0 10 cpu-clock 13000 hot\n1.0 10 cpu-clock 10000 cold' >b
	run -1 perfpipe diff --absolute --fail-above 5 --drift 40 a b
	contains "$output" ": hot"
}

@test "an empty repeat never passes the gate" {
	timed 1000 | samples >a
	run -1 perfpipe diff --absolute --fail-above 5 --runs 1 a a <(stream </dev/null)
	contains "$output" "in a run of the second profile"
	run -2 perfpipe diff --runs 2 a a
}

@test "diff takes a span of time, and rows of the user's code" {
	samples <<<$'1.0 10 cpu-clock 900 load@/t.py:1\n3.0 10 cpu-clock 100 work@/t.py:2;pow@/lib/libm.so.6' >a
	samples <<<$'6.0 10 cpu-clock 100 load@/t.py:1\n8.0 10 cpu-clock 300 work@/t.py:2;pow@/lib/libm.so.6' >b
	same "$(perfpipe diff --absolute --from +1 --by own --tsv -n 1 a b | cut -f 4,9)" $'+200.000\tt.py:work'
}

@test "diff reads difffolded.pl's two counts as before and after" {
	printf 'main;a 10 20\nmain;b 30 5\n' >pair
	same "$(perfpipe diff --tsv pair | cut -f 2,3,9 | head -n 2)" $'25.000\t80.000\ta\n75.000\t20.000\tb'
}

@test "an empty stack, a title or a cut last line does not hide difffolded.pl's two counts" {
	local format
	for format in '%s\n 0 0\n' 'Step 3\n%s\n' '%s\nmain;d 27'; do
		# shellcheck disable=SC2059
		printf "$format" $'main;a 10 20\nmain;b 30 5' >pair
		same "$(perfpipe diff --tsv pair | cut -f 2,3,9 | head -n 2)" $'25.000\t80.000\ta\n75.000\t20.000\tb'
	done
}

@test "folded files with and without decimals are compared and added in one unit" {
	split 75 25 >whole
	split 150.0 0.5 >decimal
	same "$(perfpipe diff --absolute --tsv whole decimal | awk '$9 == "hot" { print $4 }')" +75.000
	same "$(perfpipe top --tsv whole decimal | awk '$9 == "hot" { print $3 }')" 89.820
	same "$({ perfpipe unfold --pid 7 whole && perfpipe unfold --pid 7 decimal; } | perfpipe fold)" \
		"$(split 225000000 25500000 | sort)"
}

@test "a brief thread's sleep is compared whether or not it is the longest thing in the run" {
	errand() {
		timed "$1" && echo "1.0 11 cpu-clock 1 run@/t.py:3" && echo "1.5 11 wait 400 run@/t.py:3;$NAP"
	}
	errand 1000 | samples >a
	timed 1000 1 "$NAP" | samples >none
	run -1 perfpipe diff --absolute --fail-above 5 none a
	contains "$output" "t.py:fetch"
	run -0 perfpipe diff --absolute --fail-above 5 a <(errand 300 | samples)
}

@test "--event wait weighs a change against the CPU time too" {
	{ timed 1000 60 "$NAP" && echo "label | - | cpu-time | 1.0"; } | samples >a
	{ timed 1000 160 "$NAP" && echo "label | - | cpu-time | 1.0"; } | samples >b
	same "$(perfpipe diff --absolute --tsv -e wait a b)" "$(perfpipe diff --absolute --tsv a b | grep ^wait)"
}
