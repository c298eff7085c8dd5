#!/usr/bin/env bats
# unfold on a recording's runtime/ folder: a profiler's output, and perfrec's journal beside it.
load helpers

# event PHASE MICROSECONDS NAME FILE [PID [PTHREAD]]
event() {
	printf '{"args":{"filename":"%s","line":%d},"cat":"py-spy","name":"%s","ph":"%s",' \
		"$4" "$((${#4} > 0))" "$3" "$1"
	printf '"pid":%d,"tid":%d,"ts":%d}\n' "${5:-70}" "${6:-139000000}" "$2"
}

as_array() {
	printf '[%s]\n' "$(paste -sd,)"
}

@test "a journal gives a trace its tids, its clock and its threads' sleep" {
	mkdir runtime
	{
		event B 0 'thread (0x1000)' '' 70 4096 && event B 0 work a.py 70 4096
		event E 2000000 work a.py 70 4096 && event E 2000000 'thread (0x1000)' '' 70 4096
	} | as_array >runtime/70-1.out
	stream $'clock=monotonic\trealtime_offset=9000' >runtime/70-1.pp <<-'END'
		label | 70 | rate | 100
		label | 70 | started | 99.9
		label | 72 | thread-anchor | 12e0
		event | 1 | thread-cpu | ns
		sample | 100.05 | 70 | 72 | - | 1 | 1 | 50000000 | - | pool
		sample | 101.55 | 70 | 72 | - | 1 | 1 | 20000000 | - | pool
		label | 70 | wrote | 102
	END
	same "$(perfpipe unfold --strict runtime | grep ^sample | cut -f2-4,7,10)" \
		$'100.000000000\t70\t72\t5\tpool\n101.500000000\t70\t72\t2\tpool'
}

# also < LINES: adds records to the journal.
also() {
	stream $'clock=monotonic\trealtime_offset=9000' >>runtime/70-1.pp
}

# busy_journal: 400 ms in which thread 70 is on a CPU.
busy_journal() {
	mkdir runtime
	{
		printf 'label | 70 | %s\n' 'rate | 100' 'started | 100' 'thread-anchor | 12e0'
		printf 'sample | 100.%03d | 70 | 70 | - | thread-cpu(ns) | 1 | 50000000 | - | app\n' {50..400..50}
	} | also
}

@test "a stack that has lost its roots is marked, except at start-up" {
	busy_journal
	{
		event B 10000 load a.py 70 4096 && event E 20000 load a.py 70 4096
		event B 20000 main a.py 70 4096 && event B 20000 load a.py 70 4096
		event E 30000 load a.py 70 4096 && event E 30000 main a.py 70 4096
		event B 30000 load a.py 70 4096 && event B 30000 parse a.py 70 4096
		event E 40000 parse a.py 70 4096 && event E 40000 load a.py 70 4096
	} | as_array >runtime/70-1.out
	same "$(perfpipe unfold --strict runtime | perfpipe fold --count | sed s/a.py://g)" \
		$'app;[truncated];load;parse 1\napp;load 1\napp;main;load 1'
}

@test "a thread that no poll found is not taken for the ended one whose pthread_t it has" {
	busy_journal
	also <<-'END'
		label | 71 | thread-anchor | 22e0
		sample | 100.05 | 70 | 71 | - | thread-cpu(ns) | 1 | 45000000 | - | app
		label | 71 | last-alive | 100.05
	END
	{
		event B 10000 'thread (71)' '' 70 8192 && event B 10000 first a.py 70 8192
		event E 80000 first a.py 70 8192 && event E 80000 'thread (71)' '' 70 8192
		event B 80000 'thread (72)' '' 70 8192 && event B 80000 second a.py 70 8192
	} | as_array >runtime/70-1.out
	same "$(perfpipe unfold runtime | perfpipe select --tid 72 | perfpipe fold --count)" "a.py:second 1"
}

@test "a thread that was first seen before its CPU time can account for keeps its stack" {
	busy_journal
	also <<-'END'
		label | 71 | thread-anchor | 22e0
		sample | 100.05 | 70 | 71 | - | thread-cpu(ns) | 1 | 5000000 | - | app
	END
	{ event B 10000 work a.py 70 8192 && event E 400000 work a.py 70 8192; } | as_array >runtime/70-1.out
	same "$(perfpipe unfold runtime | grep ^sample | cut -f3,4,10)" $'70\t71\tapp'
}

# ruby_sample MILLISECONDS FUNCTION: a line of rbspy's raw file.
ruby_sample() {
	printf '{"trace":[{"name":"%s","absolute_path":"a.rb","lineno":1}],"pid":70,"thread_id":4096,' "$2"
	printf '"on_cpu":false,"time":{"secs_since_epoch":9100,"nanos_since_epoch":%d}}\n' $(($1 * 1000000))
}

@test "rbspy's samples in C functions count only where the thread ran" {
	mkdir runtime
	also <<-'END'
		label | 70 | rate | 100
		label | 70 | thread-anchor | 12e0
		sample | 100.05 | 70 | 70 | - | thread-cpu-awake(ns) | 1 | 25000000 | - | app
		sample | 100.10 | 70 | 70 | - | thread-cpu(ns) | 1 | 10000000 | - | app
	END
	{
		echo rbspy02
		ruby_sample 20 'deflate [c function]' && ruby_sample 60 'read [c function]'
		ruby_sample 70 work && ruby_sample 200 'sleep [c function]'
	} >runtime/70-1.out
	perfpipe unfold --strict runtime | perfpipe expand |
		awk -F'\t' '/^#perfpipe/ { kind = /measures=wall/ ? "unsure" : "ran" }
			$1 == "sample" { print kind, $9, int($8 / 1e6) }' >got
	same "$(<got)" $'ran deflate [c function] 5\nran work 2\nunsure read [c function] 2'
}

@test "a recording whose journals have context switches opens with its runtime stacks" {
	perfpipe gather --no-inline "$DATA/formats/runtime-1" 2>/dev/null | perfpipe fold >got
	between "$(total work.py:spin <got)" 3e8 4.2e8
	between "$(total work.rb:spin <got)" 4e8 5.4e8
	between "$(total ':nap' <got)" 0 6e6 # py-spy saw it wake, which is worth one sample
	same "$(perfpipe unfold --strict "$DATA/formats/runtime-1" | grep ^event | cut -f3 | sort -u)" cpu-clock
}
