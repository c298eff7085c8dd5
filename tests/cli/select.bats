#!/usr/bin/env bats
load helpers
load views

setup() {
	common_setup
	stream $'host=ant\trank=0' >in.pp <<-'END'
		label | 20 | container | 3f2a9c
		sample | 100.0 | 10 | 10 | - | cpu-clock:u(ns) | 1 | 1 | main;load | app | - | - | - | - | ,/bin/app;,/lib/libz.so
		sample | 101.0 | 10 | 11 | - | cpu-clock:u(ns) | 1 | 2 | main;solve | worker 1
		sample | 102.0 | 20 | 20 | - | faults(count) | 1 | 4 | main;load;grow | db
		lost | - | - | perf | 1 | overflow | samples
	END
	stream $'host=bee\trank=1' >>in.pp <<-'END'
		sample | 103.0 | 20 | 20 | - | cpu-clock:u(ns) | 1 | 8 | main;solve | app
	END
}

# The weights are powers of two, so their sum says which samples were kept.
kept() {
	perfpipe select "$@" in.pp | awk -F'\t' '$1 == "sample" { sum += $8 } END { printf "%.0f\n", sum }'
}

@test "select by process, thread and name" {
	same "$(kept --pid 10) $(kept -p 10,20) $(kept --tid 11 --tid 20)" "3 15 14"
	same "$(kept --comm '^worker') $(kept --name app --name db)" "2 13"
}

@test "without pids, --pid keeps the main thread and says so" {
	printf 'sample\t1.0\t-\t%s\t-\tcycles(count)\t1\t1\t%s\tkiln\n' 7 main 8 worker >threads.pp
	run -0 --separate-stderr perfpipe select --pid 7 threads.pp
	same "$(perfpipe fold <<<"$output")" 'kiln;main 1'
	contains "$stderr" 'only the main thread'
}

@test "select by event, with or without modifiers" {
	same "$(kept --event cpu-clock) $(kept -e cpu-clock:u) $(kept -e faults)" "11 11 4"
}

@test "select by frame and binary" {
	same "$(kept --frame '^load$') $(kept --exclude grow) $(kept --dso libz)" "5 11 1"
	same "$(kept --frame load --exclude grow)" 1
}

@test "a frame with no name is matched as [unknown]" {
	printf 'sample\t1.0\t7\t7\t-\tcycles(count)\t1\t1\t%s\tkiln\n' 'main;[unknown]' main >two.pp
	same "$(perfpipe select --exclude '^\[unknown' two.pp | perfpipe fold)" 'kiln;main 1'
}

@test "select by absolute and relative time" {
	same "$(kept --from 101 --to 103) $(kept --from +2) $(kept --to +1500ms)" "6 12 3"
}

@test "select by host, rank and label, where a pid belongs to its host" {
	same "$(kept --host bee) $(kept --rank 0) $(kept --label container=3f2)" "8 7 4"
}

@test "select --invert keeps the rest, and losses always pass" {
	same "$(kept -v --pid 10 --frame solve)" 13
	perfpipe select -v --pid 10 in.pp | grep -q overflow
}

@test "select says when nothing passes" {
	run --separate-stderr perfpipe select --pid 1 in.pp
	same "$stderr" "select: none of the 4 records that were tested passed"
}

@test "select rejects bad values" {
	run -2 perfpipe select --frame '(' in.pp
	contains "$output" "bad pattern '('"
	run -2 perfpipe select --pid ten in.pp
	run -2 perfpipe select --from noon in.pp
	run -2 perfpipe select --label container in.pp
}

# Frames whose names are hard on regular expressions.
hard_names() {
	samples <<-'END'
		1.0 10 cpu-clock 1 main@/app;at::mm(at::Tensor const&)@/app@/src/mm.cc:7
		1.0 10 cpu-clock 2 main@/app;Set::operator|(Set)@/app;Set::operator[](int)@/app
		1.0 10 cpu-clock 4 main@/app;Set::operator()(int)@/app;[unknown]@/usr/lib/libz.so.1
		1.0 10 cpu-clock 8 main@/app;net/http.(*conn).serve@/app;run(int)::{lambda()#1}::go@/app
		1.0 10 cpu-clock 16 <module>@/srv/etl.py:3;score@/srv/etl.py:12;apply@/v/site-packages/pandas/frame.py:5
		1.0 10 cpu-clock 32 <module>@/srv/etl.py:3;score@/srv/etl.py:120;f.<locals>.<lambda>@/srv/etl.py:9
		1.0 10 cpu-clock 64 [truncated];void gemm<float*, 1>(float*)_[g]
		1.0 10 cpu-clock 128 [unknown]@
		1.0 10 cpu-clock 256 deflate@/usr/lib/libzstd.so.1
	END
}

@test "every name that top prints selects the stacks that top counted for it" {
	hard_names >hard.pp
	local by total name checked=0
	for by in function line own own-line module; do
		while IFS=$'\t' read -r total name; do
			[[ $by != module || $name != app && $name != '['* ]] || continue
			same "$name $(perfpipe select --frame "$name" hard.pp | perfpipe fold | total)" "$name $total"
			checked=$((checked + 1))
		done < <(perfpipe top --by $by --tsv -n 0 hard.pp | cut -f 4,9)
	done
	between $checked 50 70
}

@test "the names that fold and the summary print are patterns too" {
	hard_names >in.pp
	local name expected
	while IFS='|' read -r name expected; do
		same "$name $(kept --frame "$name")" "$name ${expected}000000"
	done <<-'END'
		etl.py:score|48
		etl.py:score:12|16
		score (etl.py:12)|16
		score (/srv/etl.py:120)|32
		etl.py:12|16
		^etl.py:(score)$|48
		at::mm(at::Tensor const&)|1
		at::mm:mm.cc:7|1
		void gemm<float*, 1>_[g]|64
		run(int)::{lambda()#1}::...|8
		/usr/lib/libz.so.1|4
		[G-T]|7
	END
	same "$(kept --frame etl)" 0
}

@test "a thread goes by the name that fold prints" {
	same "$(kept --comm worker_1)" 2
}

@test "a wait is cut to the span, and --invert keeps the rest of it" {
	samples >in.pp <<<$'1.0 10 cpu-clock 1 main\n11.0 10 wait 10000 main;[sleep]'
	same "$(kept -e wait --from +2 --to +5) $(kept -v --from +2 --to +5)" "3000000000 7001000000"
}

@test "a relative time means the same moment on hosts with different clocks" {
	{
		samples $'host=ant\trealtime_offset=1000' <<<$'5.0 10 cpu-clock 1 early\n7.0 10 cpu-clock 2 late'
		samples $'host=bee\trealtime_offset=100' <<<$'905.0 10 cpu-clock 4 early\n907.0 10 cpu-clock 8 late'
	} >in.pp
	same "$(kept --from +1)" 10000000
}

@test "a minute's total of waits is not cut as if it were one wait" {
	samples grain=60 >in.pp <<<$'0.0 10 cpu-clock 1 main\n61.0 10 wait 50000 main;[sleep]'
	same "$(kept -e wait --from +60) $(kept -e wait --to +60)" "50000000000 0"
}

@test "a span in the totals is widened to their minute, with a note, whenever a stack came first" {
	samples $'grain=60\tuntil=150' >in.pp <<-END
		0.0 10 cpu-clock 1 early
		60.0 10 cpu-clock 20 usual
		110.0 10 cpu-clock 300 rare
		120.0 10 cpu-clock 4000 later
	END
	same "$(kept --from +70 --to +80) $(kept --from +150) $(kept --to +60)" "320000000 0 1000000"
	contains "$(perfpipe select --from +70 --to +80 in.pp | grep ^note)" "widened to whole steps of 60 s"
	contains "$(perfpipe top --from +70 in.pp 2>&1)" "widened"
	same "$(perfpipe summary --from +70 in.pp 2>&1 | grep -c widened)" 1
	lacks "$(perfpipe top --from +60 --to +120 in.pp 2>&1)" "widened"
}

@test "a kind of code that top shows for a binary, and a script's function by its bare name, are patterns" {
	stream >in.pp <<-'END'
		frame | 1 | p | - | - | score | - | /srv/etl.py | 3
		frame | 2 | j | - | - | JS:*sort /srv/a.js:3:14
		frame | 3 | j | - | - | JS:*sortAll /srv/a.js:9:1
		stack | 1 | 1
		stack | 2 | 2
		stack | 3 | 3
		sample | - | 1 | 1 | - | cpu-clock(ns) | 1 | 1 | 1 | app
		sample | - | 1 | 1 | - | cpu-clock(ns) | 1 | 2 | 2 | app
		sample | - | 1 | 1 | - | cpu-clock(ns) | 1 | 4 | 3 | app
	END
	same "$(perfpipe top --by binary --tsv in.pp | cut -f 9 | tail -n 1)" '[Python]'
	same "$(kept --frame '[Python]')" 1
	run -0 perfpipe tree --callers sort in.pp
	contains "$output" "2 ns"
	lacks "$output" "6 ns"
}
