#!/usr/bin/env bats
load helpers
load views
load browser

JOB=$DATA/page/job.pp
# A browser takes half a minute here, and ten times that on a busy machine.
export BATS_TEST_TIMEOUT=600

# boxes < SVG: the tooltip's first line, x, y and width of each.
boxes() {
	tr '\n' '\t' | sed 's/<g>/\n/g' |
		sed -nE 's/^<title>([^\t<]*)[^<]*<\/title><rect x="([0-9.]+)" y="([0-9]+)" width="([0-9.]+)".*/\1 \2 \3 \4/p'
}

@test "the picture's frames are as wide as their weight, under their callers" {
	printf 'main;b 50\nmain;a;c 25\nmain 25\n' | perfpipe flame --svg | boxes | sort >got
	same "$(cat got)" "\
a (25, 25.00%) 306.00 108 293.40
all (100, 100.00%) 12.00 74 1175.40
b (50, 50.00%) 600.00 108 587.40
c (25, 25.00%) 306.00 125 293.40
main (100, 100.00%) 12.00 91 1175.40"
}

@test "--reverse joins a function's callers" {
	printf 'a;leaf 1\nb;leaf 3\n' | perfpipe flame --svg --reverse | boxes >got
	contains "$(cat got)" "leaf (4, 100.00%) 12.00 91"
	contains "$(cat got)" "b (3, 75.00%) 306.00 108"
}

@test "the picture has every event, in real units, and one frame for a function's lines" {
	perfpipe flame --svg "$TRAIN" >flame.svg
	for text in "CPU: 100 ms" "GPU idle: 19.0 ms" "Energy: 15.0 J" "train.py:step (80.0 ms, 80.00%)" \
		"void gemm&lt;float, 128&gt;(float const*, float*)"; do
		contains "$(cat flame.svg)" "$text"
	done
	lacks "$(perfpipe flame --svg --event gpu --no-threads "$TRAIN")" "CPU:"
	lacks "$(perfpipe flame --svg --no-threads "$TRAIN")" "<title>python"
}

@test "names stay text in the picture" {
	need xmllint
	odd_names | perfpipe flame --svg --title '<b>&' >flame.svg
	same "$(xmllint --xpath 'count(//*[not(contains("svg g title rect text", local-name()))])' flame.svg)" 0
	contains "$(xmllint --xpath 'string(/)' flame.svg)" '</script><img src=x onerror=alert(1)>"&amp]]><!--'
}

@test "the picture shows what was lost, added up" {
	for pid in 1 2 3; do
		echo "lost | - | $pid | perf | 4 | the buffer was full | samples" | stream
	done | cat "$TRAIN" - >lossy.pp
	run -3 perfpipe flame --svg --strict -o flame.svg lossy.pp
	contains "$(cat flame.svg)" "perf: lost 12 samples: the buffer was full"
}

@test "an empty profile gives a picture that says why" {
	stream </dev/null | perfpipe flame --svg >flame.svg 2>said
	contains "$(cat flame.svg)" "Nothing to draw: the input has no samples."
	contains "$(cat said)" "the input has no samples"
}

@test "the wrong kind of input names the right command, and leaves no file" {
	printf 'app 7 1.000001: 1 cycles:\n\t400 main (/app)\n\n' >perf.txt
	run -1 perfpipe flame -o flame.html perf.txt
	contains "$output" "perfpipe parse"
	same "$(ls -A)" perf.txt
}

@test "a full disk is a failure" {
	run -1 bash -c "perfpipe flame '$TRAIN' >/dev/full"
	contains "$output" "No space left"
}

@test "a title tells one run from another, and has none of the program's arguments" {
	title() { perfpipe flame "$@" | sed -n 's|^<title>\(.*\)</title>|\1|p'; }
	same "$(title "$JOB")" "python3 job.py, 2023-11-14 22:15:00 UTC"
	same "$(title "$TRAIN")" "python, 2023-11-14 22:15:00 UTC"
	echo 'main;a 1' >nightly.folded
	same "$(title nightly.folded)" nightly.folded
	same "$(title --title mine "$JOB")" mine
	lacks "$(perfpipe flame "$JOB")" hunter2
}

@test "a bad --own is refused, and leaves no file" {
	run -2 perfpipe flame --own '(' -o flame.html "$JOB"
	same "$(ls -A)" ""
}

# A profile of app.py, recorded just now.
profile_of_source() {
	printf '%s\n' 'TOKEN = "private"' '' '' 'def work():' '    a = "</script>"' '    return slow(a)' >app.py
	touch -d '1 minute ago' app.py
	stream "realtime_offset=$(($(date +%s) + 2))" <<-EOF
		frame | 1 | p | - | - | work | - | $PWD/app.py | 6
		stack | 1 | 1
		sample | 0.0 | 1 | 1 | - | cpu-clock(ns) | 1 | 1000000 | 1 | app
	EOF
}

@test "source text is in the page only on request, near sampled lines, and if it is what ran" {
	profile_of_source >app.pp
	lacks "$(perfpipe flame app.pp)" "slow(a)"
	contains "$(perfpipe flame --source app.pp)" "return slow(a)"
	lacks "$(perfpipe flame --source app.pp)" "TOKEN"
	touch -d '1 hour' app.py
	run --separate-stderr perfpipe flame --source app.pp
	lacks "$output" "slow(a)"
	contains "$output" "so its text is left out"
}

# steady STEPS STACKS: each stack has a sample of 1 ms every 1.024 s, and `late` in the second half.
steady() {
	awk -v steps="$1" -v stacks="$2" 'BEGIN {
		print "#perfpipe 1\nevent\t1\tcpu-clock\tns"
		for (i = 1; i <= stacks + 1; i++)
			printf "frame\t%d\t-\t-\t-\t%s\nstack\t%d\t%d\n", i, (i > stacks ? "late" : "f" i), i, i
		for (step = 0; step < steps; step++)
			for (i = 1; i <= stacks + (step >= steps / 2); i++)
				printf "sample\t%.3f\t5\t5\t-\t1\t1\t1000000\t%d\tapp\n", step * 1.024, i
		print "#end"
	}'
}

@test "the page's size and memory do not follow the length of the run" {
	need /usr/bin/time
	for steps in 512 2048; do
		steady $steps 2000 | /usr/bin/time -f %M -o memory.$steps perfpipe flame >$steps.html
	done
	between "$(stat -c %s 2048.html)" 0 $(($(stat -c %s 512.html) * 105 / 100))
	# The sanitizer holds on to what was freed.
	ldd "$BUILD/bin/perfpipe" | grep -q asan || between "$(<memory.2048)" 0 $(($(<memory.512) * 12 / 10))
}

@test "the page's size does not follow the number of threads that came and went" {
	for threads in 5000 20000; do
		seq $threads | awk '{ print "sample | " $1 " | " $1 " | " $1 " | - | cpu-clock(ns) | 1 | 1000 | main | cc" }' |
			stream | perfpipe flame >$threads.html
	done
	between "$(stat -c %s 20000.html)" 0 $(($(stat -c %s 5000.html) * 105 / 100))
}

# run_of MILLISECONDS...: a recording with these times of `same`, `slow` and `gone`.
run_of() {
	echo "label | - | wall-time | 4.0" | stream
	for name in same slow gone; do
		echo "sample | - | 1 | 1 | - | cpu-clock(ns) | $1 | $(($1 * 1000000)) | main;$name | app"
		shift
	done | stream
}

use_pages() {
	perfpipe flame "$TRAIN" >train.html
	perfpipe flame "$JOB" >job.html
	awk '$1 != "sample" || $6 == 4 || $6 == 3 && $9 == 4' "$JOB" | sed 's/^sample\t100.0/sample\t105.0/' |
		perfpipe flame >starved.html
	perfpipe flame --own torch/nn "$JOB" >own.html
	awk '$1 != "sample" || $2 == "100.0" && $6 == 1 || $2 == "100.5" || $6 == 2' "$JOB" >slow.pp
	perfpipe flame slow.pp >slow.html
	sed 's/\[sleep]/[runnable]/; s/3000000000/4000000000/' slow.pp | perfpipe flame >crowded.html
	awk '$1 != "sample" || $9 == 6' "$JOB" | sed 's/pool$/python/; s/\t11\t-\t2/\t10\t-\t2/' | perfpipe flame >system.html
	profile_of_source | perfpipe flame --source >source.html
	odd_names | perfpipe flame --title '</title><u>' >odd.html
	stream </dev/null | perfpipe flame >empty.html
	printf '%s 1\n' read pread 'operator[]' 'operator||' 'a.b' 'aXb' '[x]' 'f(int*)' 'c++' "^\$\\" | perfpipe flame >names.html
	run_of 623 300 107 >old.pp
	run_of 624 1226 0 >new.pp
	perfpipe diff --flame old.pp new.pp >diff.html
	echo "sample | 3.0 | 1 | 1 | - | wait(ns) | 1 | 2000000000 | main;nap | app" | stream | cat old.pp - >sleepy.pp
	perfpipe diff --flame old.pp sleepy.pp >sleepy.html
	awk 'BEGIN { for (i = 0; i < 60000; i++) printf "f%d;", i % 3; print "leaf 5000000001" }' |
		perfpipe flame >deep.html
	echo "sample | 0.0 | 5 | 5 | - | wait(ns) | 900 | 30000000000 | main;[disk] | app" |
		stream $'grain=60\tuntil=120' | perfpipe flame >coarse.html
	stream <<-EOF | perfpipe flame >partial.html
		sample | 1.0 | - | - | - | gpu(ns) | 1 | 3000000 | - | - | - | 7
		sample | 1.0 | - | - | - | gpu(ns) | 1 | 2000000 | a | - | 0
		sample | 1.0 | - | - | - | gpu(ns) | 1 | 1000000 | a | -
	EOF
	stream >imports.pp <<-EOF
		frame | 1 | p | - | - | <module> | - | /home/app/job.py | 1
		frame | 2 | p | - | - | _find_and_load | - | <frozen importlib._bootstrap> | 9
		frame | 3 | p | - | - | work | - | /home/app/job.py | 5
		frame | 4 | m | - | - | [truncated]
		stack | 1 | 1,2
		stack | 2 | 1,3
		stack | 3 | 4,1,3
		stack | 4 | 4,3
		$(awk -v OFS=' | ' 'BEGIN { for (i = 0; i < 400; i++) print "sample", i / 100, 1, 1, "-", "cpu-clock(ns)", 1, 10000000,
			(i < 300 ? 1 : i % 10 ? 2 + i % 2 : 4), "python" }')
		sample | 1.0 | 1 | - | - | gpu-memory(bytes) | 1 | 1024 | 2 | python
	EOF
	perfpipe flame imports.pp >imports.html
	steady 128 4000 | perfpipe flame >long.html
	seq -f 'main;f%g_which_has_a_name_as_long_as_those_of_templates 1' 40000 | perfpipe flame >large.html
	grep -q '<script id="profile" type="application/gzip">' large.html
	node --test-reporter=spec "$ROOT/tests/browser/flame.js"
}

@test "the page works in Chromium" {
	use_chromium
	use_pages
}

@test "the page works in Firefox" {
	use_firefox
	use_pages
}
