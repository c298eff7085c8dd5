#!/usr/bin/env bats
load helpers

SAMPLES=$DATA/runtime

raw() {
	perfpipe unfold "$@" | perfpipe fold --raw --count
}

# The distinct "PID TID COMM" of a stream.
owners() {
	awk -F'\t' '$1 == "sample" { print $3, $4, $10 }' | sort -u
}

# event PHASE MICROSECONDS NAME FILE [PID [PTHREAD]]
event() {
	printf '{"args":{"filename":"%s","line":%d},"cat":"py-spy","name":"%s","ph":"%s",' \
		"$4" "$((${#4} > 0))" "$3" "$1"
	printf '"pid":%d,"tid":%d,"ts":%d}\n' "${5:-70}" "${6:-139000000}" "$2"
}

as_array() {
	printf '[%s]\n' "$(paste -sd,)"
}

@test "every profiler's folded output keeps its total" {
	for file in "$SAMPLES"/{asprof,pyspy,rbspy}-*.txt "$SAMPLES"/*.{pyspy.txt,rbspy.txt,folded}; do
		perfpipe unfold --strict --pid 7 "$file" | perfpipe fold --raw >got
		same "$file $(total <got)" "$file $(total <"$file")"
	done
}

@test "py-spy's and async-profiler's stacks come back as they were" {
	for name in pyspy-gil-nonblocking-function-fullnames asprof-default; do
		same "$(perfpipe unfold --pid 7 "$SAMPLES/$name.txt" | perfpipe fold --raw --all | grep -v '^\[no Python')" \
			"$(grep -v '^ ' "$SAMPLES/$name.txt" | awk '{ n = $NF; $NF = ""; sum[$0] += n }
				END { for (stack in sum) print stack sum[stack] }' | sort)"
	done
}

@test "plain stacks come back as they were, with CR LF, a mark, tabs and no last newline" {
	printf '\xef\xbb\xbf# by hand\r\nworker-1;f(int, char) 2\r\n\r\nworker-2;g (inlined)\t3.0' >in
	same "$(raw --pid 7 in)" $'worker-1;f(int, char) 2\nworker-2;g (inlined) 3'
}

@test "a file without a pid asks for --pid, and takes it" {
	run --separate-stderr -0 perfpipe unfold "$SAMPLES/pyspy-default.txt"
	contains "$stderr" --pid
	run --separate-stderr -0 perfpipe unfold --pid 7 "$SAMPLES/pyspy-default.txt"
	same "$stderr" ""
	same "$(owners <<<"$output")" "7 - -"
}

@test "the last process frame owns a sample, whatever --pid says" {
	same "$(perfpipe unfold --pid 7 "$SAMPLES/pair-python-gil.pyspy.txt" | owners)" \
		$'21491 - python3.12\n21493 - python3.12\n21494 - python3.12'
}

@test "py-spy's unescaped thread names, command lines and paths stay whole" {
	perfpipe unfold "$SAMPLES/pyspy-subprocesses-threads-idle-nolineno.txt" >got.pp
	contains "$(owners <got.pp)" "11182 11189 log;flush 1"
	printf 'process 70:"python -c import a; a.f() 1\nb()";f (my (old);dir/a.py:3) 5\n' >in
	same "$(perfpipe unfold --strict in | perfpipe fold --raw --pid)" \
		"python-70;f (my (old):dir/a.py:3) 5"
}

@test "py-spy's empty stack is kept" {
	contains "$(raw --pid 7 "$SAMPLES/pyspy-default.txt")" "[no Python frame] 3"
}

@test "py-spy's native frames are not Python's" {
	perfpipe unfold --pid 7 "$SAMPLES/pyspy-native.txt" | perfpipe fold >got
	contains "$(<got)" \
		"[libc.so.6];train.py:<module>;train.py:main;train.py:compress;zlib_compress;zlib_compress_impl;deflate;"
}

@test "rbspy's frames have a file and a line" {
	echo '<main> - a - b/w.rb:8;block in - - w.rb:2;sleep [c function] - (unknown) 9' >in
	same "$(perfpipe unfold --pid 7 in | perfpipe fold)" "w.rb:<main>;w.rb:block in -;sleep [c function] 9"
}

@test "async-profiler's threads, suffixes and file name are understood" {
	perfpipe unfold --pid 7 "$SAMPLES/asprof-threads-ann-sig.txt" >got.pp
	contains "$(owners <got.pp)" "7 21379 pool worker-1"
	contains "$(perfpipe fold --raw --jit got.pp)" "Svc.work(J)V;Svc.hash(Ljava/lang/String|I)J_[j]"
	same "$(perfpipe unfold "$SAMPLES/pair-java.asprof-21434.txt" | owners)" "21434 - -"
}

@test "nanosecond weights are counted as samples" {
	same "$(raw --pid 7 "$SAMPLES/asprof-total.txt" | total)" 118
	same "$(raw "$SAMPLES/pair-python.perf.folded" | total '^py-spy;')" 46
	same "$(raw --pid 7 "$SAMPLES/python312-trampoline-dwarf.folded" | total)" 50
	same "$(echo 'a 1000000' | raw --pid 7)" "a 1000000"
	same "$(echo 'a 30000000' | raw --pid 7 --unit ns --rate 100)" "a 3"
}

@test "--rate weighs samples in nanoseconds" {
	same "$(echo 'a;b 3' | perfpipe unfold --pid 7 --rate 50 | perfpipe fold)" "a;b 60000000"
	run -2 perfpipe unfold --rate 0 /dev/null
}

@test "--format plain keeps a root that looks like a pid" {
	same "$(echo 'job-400;f 1' | perfpipe unfold | owners)" "400 - job"
	same "$(echo 'job-400;f 1' | raw --pid 7 --format plain)" "job-400;f 1"
}

@test "gProfiler's .col gives its rate, containers, names and errors" {
	cat >in.col <<-'END'
		# {"application_metadata_enabled": true, "metadata": {"run_arguments": {"frequency": 10}}}
		1;web;python;appid: app;f (a.py:3)_[p];deflate (libz.so)_[pn];read_[k] 2
		0;;ruby;[Profiling error: exception Timeout];main 1
	END
	same "$(perfpipe unfold --pid 7 in.col | perfpipe fold --raw --kernel)" \
		"python;[container web];appid: app;f (a.py:3);deflate (libz.so);read_[k] 200000000
ruby;[Profiling error: exception Timeout];main 100000000"
}

@test "gProfiler's .col may lack the index, or the container too" {
	same "$(printf '# {"application_metadata_enabled": false}\n;42;f 1' | raw --pid 7)" "42;f 1"
	same "$(printf '# {"metadata": {"profile_api_version": "v1"}}\n42;f;g 1' | raw --pid 7)" "42;f;g 1"
}

@test "rbspy's raw file gives pids and times" {
	gzip <"$SAMPLES/pair-ruby.rbspy-raw-excerpt.txt" >raw.gz
	perfpipe unfold --strict raw.gz | perfpipe expand >got
	same "$(grep -c ^sample got)" 10
	contains "$(<got)" $'sample\t1798198122.000057483\t20636\t-\t-\tcpu-clock(ns)\t1\t10101010\t<main>;handle;burn;render;'
}

@test "a cut raw file keeps its whole samples" {
	head -c -30 "$SAMPLES/pair-ruby.rbspy-raw-excerpt.txt" >short
	run --separate-stderr -3 perfpipe unfold --strict short
	contains "$stderr" "lost 1 sample"
	same "$(grep -c ^sample <<<"$output")" 9
}

@test "py-spy's trace gives each stack the time that it lasted" {
	{
		event B 0 '<module>' a.py && event B 0 f a.py
		event E 300000 f a.py && event B 300000 g a.py
		event E 400000 g a.py && event E 400000 '<module>' a.py
	} | as_array >trace.json
	same "$(perfpipe unfold --start 50 trace.json | perfpipe expand | grep ^sample | cut -f2-4,7,9)" \
		$'50.000000000\t70\t70\t30\t<module>;f\n50.300000000\t70\t70\t10\t<module>;g'
	touch -d @1000 trace.json
	same "$(perfpipe unfold trace.json | grep -m1 ^sample | cut -f2)" 999.600000000
}

@test "a forked child that shares its parent's pthread_t in the trace is told apart" {
	{
		event B 0 'process 70:\"python\"' '' && event B 0 parent a.py
		event E 5 parent a.py 71 && event B 5 'process 71:\"python\"' '' 71 && event B 5 child a.py 71
	} | as_array >trace.json
	same "$(perfpipe unfold trace.json | perfpipe fold --count --pid)" \
		$'python-70;a.py:parent 1\npython-71;a.py:child 1'
}

@test "a cut trace gives no stack that never was" {
	{
		event B 0 f a.py && event E 10000 f a.py && event B 10000 g a.py && event B 10000 h a.py
	} | as_array | head -c -20 >trace.json
	same "$(raw trace.json)" "f (a.py:1) 1"
	run -3 perfpipe unfold --strict trace.json
}

@test "a line that is no stack is reported by its number" {
	run --separate-stderr -3 perfpipe unfold --strict --pid 7 <<<$'a;b 1\na;b 2\nWrote it.\na;c 4'
	contains "$stderr" ":3: not a stack"
	same "$(perfpipe fold <<<"$output" 2>/dev/null)" $'a;b 3\na;c 4'
}

@test "lines that end in CR alone do not become one stack" {
	run --separate-stderr perfpipe unfold --strict --pid 7 < <(printf 'a;b 1\ra;c 2\r')
	[ "$status" != 0 ]
	lacks "$output" $'sample\t'
}

@test "a stack that is too deep costs only itself" {
	{ printf 'f;%.0s' {1..65536} && printf 'g 1\na 2\n'; } >in
	same "$(raw --pid 7 in)" "a 2"
}

@test "other kinds of input are refused with advice" {
	run -1 perfpipe unfold "$SAMPLES/pair-ruby.perf-script.txt"
	contains "$output" "perfpipe parse"
	run -1 perfpipe unfold <<<'{"profiles": [{"name": "x"}]}'
	contains "$output" chrometrace
	run -1 perfpipe unfold <<<rbspy07
	contains "$output" "rbspy report"
}

@test "an empty profile says so" {
	for text in '' '[]'; do
		run --separate-stderr -0 perfpipe unfold < <(printf %s "$text")
		contains "$stderr" "has no samples"
	done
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

# witnessed [MS=VIEW...]: a journal of 400 ms in which thread 70 is busy, and the profiler ends a look
# at each 10 ms. The view is "running" at each look that is not named.
witnessed() {
	local -A views
	local spec ms
	for spec; do views[${spec%=*}]=${spec#*=}; done
	mkdir -p runtime
	{
		echo 'label | 70 | rate | 100'
		echo 'label | 70 | started | 100'
		echo 'label | 70 | thread-anchor | 12e0'
		for ((ms = 10; ms <= 400; ms += 10)); do
			printf 'sample | 100.%03d | 70 | %s | - | %s(ns) | 1 | %s | - | app\n' \
				$ms - look 300000 $ms 70 "thread-${views[$ms]:-${OTHERWISE:-running}}" 0 \
				$ms 70 thread-cpu 10000000
		done
	} | stream $'clock=monotonic\trealtime_offset=9000' >runtime/70-1.pp
}

# changes MICROSECONDS=FUNCTION...: py-spy's trace of that thread.
changes() {
	local spec last=
	for spec; do
		[ -z "$last" ] || event E "${spec%=*}" "$last" a.py 70 4096
		last=${spec#*=}
		[ -z "$last" ] || event B "${spec%=*}" "$last" a.py 70 4096
	done | as_array >runtime/70-1.out
}

# "FUNCTION SIGHTINGS MILLISECONDS" for each function.
weighed() {
	perfpipe unfold --strict runtime | perfpipe expand | awk -F'\t' '
		$1 == "sample" { count[$9] += $7; ms[$9] += $8 / 1e6 }
		END { for (f in count) printf "%s %d %.0f\n", f, count[f], ms[f] }' | sort
}

@test "each look is a sighting, and one of a thread that had no CPU weighs nothing" {
	witnessed 100=absent 200=absent
	changes 10000=work 100000=clock 110000=work 200000=clock 210000=work 300000=other 320000=work 400000=
	same "$(weighed)" $'clock 2 0\nother 2 20\nwork 35 370'
}

@test "a stack that was first seen without a CPU counts from the next fair look" {
	witnessed 100=absent
	changes 10000=work 100000=other 400000=
	same "$(weighed)" $'other 30 290\nwork 9 100'
}

@test "where no look is fair, all count" {
	OTHERWISE=absent witnessed
	changes 10000=work 100000=clock 110000=work 400000=
	same "$(weighed)" $'clock 1 10\nwork 38 380'
}

@test "looks at a thread that runs in bursts repeat only a stack that was seen so" {
	witnessed {100,110,120,130,140,150}=switching
	changes 10000=work 120000=chat 160000=work 400000=
	same "$(weighed)" $'chat 4 40\nwork 33 350'
}

@test "sightings of a thread that was not being watched count" {
	witnessed {10,20,30}=unwatched
	changes 10000=setup 40000=work 400000=
	same "$(weighed)" $'setup 3 30\nwork 36 360'
}

# also < LINES: adds records to that journal.
also() {
	stream $'clock=monotonic\trealtime_offset=9000' >>runtime/70-1.pp
}

@test "a look that failed is taken to have seen the deeper stack beside it" {
	witnessed
	printf 'sample | 100.%d1 | 70 | - | - | look-failed(ns) | 1 | 0 | - | -\n' {110..190..10} | also
	{
		event B 10000 main a.py 70 4096 && event B 200000 visit a.py 70 4096
		event E 400000 visit a.py 70 4096 && event E 400000 main a.py 70 4096
	} | as_array >runtime/70-1.out
	same "$(weighed)" $'main 10 100\nmain;visit 29 290'
	printf 'sample | 100.2101 | 70 | - | - | look-failed(ns) | 1 | 0 | - | -\n' | also
	contains "$(perfpipe unfold runtime 2>&1 >/dev/null)" "could not read 25% of its stacks"
}

@test "a stack that has lost its roots gets its callers back, except at start-up" {
	witnessed
	{
		event B 10000 load a.py 70 4096 && event E 20000 load a.py 70 4096
		event B 20000 main a.py 70 4096 && event B 20000 load a.py 70 4096
		event E 30000 load a.py 70 4096 && event E 30000 main a.py 70 4096
		event B 30000 load a.py 70 4096 && event B 30000 parse a.py 70 4096
		event E 40000 parse a.py 70 4096 && event E 40000 load a.py 70 4096
	} | as_array >runtime/70-1.out
	same "$(weighed)" $'load 1 10\nmain;load 1 10\nmain;load;parse 1 10'
}

@test "a thread that no poll found is not taken for the ended one whose pthread_t it has" {
	witnessed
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
	witnessed
	also <<-'END'
		label | 71 | thread-anchor | 22e0
		sample | 100.05 | 70 | 71 | - | thread-cpu(ns) | 1 | 5000000 | - | app
	END
	{ event B 10000 work a.py 70 8192 && event E 400000 work a.py 70 8192; } | as_array >runtime/70-1.out
	same "$(perfpipe unfold runtime | owners)" "70 71 app"
}

@test "a trace whose times are early is lined up with the looks" {
	witnessed 100=absent
	changes 6000=work 96000=clock 106000=work 396000=
	same "$(weighed)" $'clock 1 0\nwork 38 390'
}

@test "rbspy's sightings of a thread that had no CPU weigh nothing" {
	witnessed 20=absent
	{
		echo rbspy02
		for spec in 10=work 20=clock 30=work 40=work; do
			printf '{"trace":[{"name":"%s","lineno":1}],"pid":70,"thread_id":4096,"on_cpu":true,' "${spec#*=}"
			printf '"time":{"secs_since_epoch":9100,"nanos_since_epoch":%d}}\n' $((${spec%=*} * 1000000 - 50000))
		done
	} >runtime/70-1.out
	same "$(weighed)" $'clock 1 0\nwork 3 40'
}
