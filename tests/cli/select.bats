#!/usr/bin/env bats
load helpers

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
	perfpipe select "$@" in.pp | awk -F'\t' '$1 == "sample" { sum += $8 } END { print sum + 0 }'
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
