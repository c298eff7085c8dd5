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

# The distinct "NAME UNIT KIND" of a stream's events.
events() {
	awk -F'\t' '$1 == "event" { print $3, $4, $5 }' | sort -u
}

@test "no unit is guessed, whatever the numbers look like" {
	local file
	printf 'java/lang/Thread.run;Shop.%s\n' 'load;byte[]_[i] 1500000024' 'name;String_[i] 524311' >bytes
	seq -f 'f%g' 9 | awk '{ print $1, NR * 1000000 }' >round
	for file in bytes round "$SAMPLES"/{asprof-total.txt,pair-python.perf.folded,pyspy-default.txt}; do
		same "$(perfpipe unfold --pid 7 "$file" | events)" 'weight count other'
	done
	perfpipe unfold --pid 7 bytes | perfpipe fold | awk '{ print }' >again
	same "$(perfpipe top again | head -n 1)" 'weight: 1,500,524,335'
}

@test "--unit and --event say what the numbers are" {
	local options event weight
	while IFS='|' read -r options event weight; do
		# shellcheck disable=SC2086 # Several words.
		perfpipe unfold --pid 7 $options <<<'a 1500' >got.pp
		same "$(events <got.pp) $(perfpipe fold got.pp)" "$event a $weight"
	done <<-'END'
		--unit samples|samples count cpu|1500
		--unit ns|cpu-clock ns cpu|1500
		--unit us|cpu-clock ns cpu|1500000
		--unit ms|cpu-clock ns cpu|1500000000
		--unit s|cpu-clock ns cpu|1500000000000
		--unit bytes|memory bytes memory|1500
		--unit us --event wait|wait ns wait|1500000
		--unit ms --event latency|latency ns other|1500000000
	END
	run -2 perfpipe unfold --event wait /dev/null
}

@test "decimals are added up before they are scaled, so no stack vanishes or changes place" {
	printf '%s\n' 'a 0.4' 'b 0.6' 'a 0.4' 'c 0.0004' >in
	perfpipe unfold --strict --pid 7 in >got.pp
	same "$(events <got.pp)" 'weight millionths other'
	same "$(perfpipe fold got.pp)" $'a 800000\nb 600000\nc 400'
	same "$(perfpipe unfold --pid 7 --unit ms in | perfpipe fold)" $'a 800000\nb 600000\nc 400'
	same "$(raw --pid 7 <<<$'a 2e-9\nb 1e-12\nc 1.5')" $'a 2\nb 1\nc 1500000000'
	same "$(raw --pid 7 <<<$'a 18446744073709551615\nb 0.25')" $'a 18446744073709551615\nb 1'
}

@test "a name is kept whole, whatever parentheses it has" {
	printf '%s\n' 'ThreadId(1)-main;load 5' 'ThreadId(2)-worker;load 4' 'pool(cpu);f(int) 3' \
		'pool(io);Thread-1 (worker) 2' >in
	same "$(perfpipe unfold --pid 7 in | perfpipe fold)" "$(<in)"
	contains "$(perfpipe top in)" 'Thread-1 (worker)'
}

@test "difffolded.pl's two numbers are not taken for a name and a weight" {
	local command
	printf '%s\n' 'main;a 10 20' 'main;b 0 5' >pair
	for command in unfold top flame fold parse; do
		run -1 perfpipe $command pair
		contains "$output" 'perfpipe diff'
	done
	same "$(raw --pid 7 --format plain pair)" "$(<pair)"
	echo 'main;c 7' >>pair
	same "$(raw --pid 7 pair)" "$(<pair)"
}

@test "multiples of a period are counted as samples" {
	same "$(raw --pid 7 --unit ns "$SAMPLES/asprof-total.txt" | total)" 118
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
	same "$(printf 'a;b 1\ra;c 2\r' | raw --strict --pid 7)" $'a;b 1\na;c 2'
	run --separate-stderr -3 perfpipe unfold --strict --pid 7 < <(printf 'x 1\na;b 1\ra;c 2\r')
	same "$(grep -c ^sample <<<"$output")" 1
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
