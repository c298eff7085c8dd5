#!/usr/bin/env bats
load helpers
load views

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

@test "the page works in a browser" {
	need_browser
	perfpipe flame "$TRAIN" >train.html
	odd_names | perfpipe flame --title '</title><b>' >odd.html
	stream </dev/null | perfpipe flame >empty.html
	perfpipe diff --flame <(printf 'main;hot 3\nmain;gone 1\n') <(printf 'main;hot 1\nmain;new 1\n') >diff.html
	awk 'BEGIN { for (i = 0; i < 60000; i++) printf "f%d;", i % 3; print "leaf 5000000001" }' |
		perfpipe flame >deep.html
	node --test-reporter=spec "$ROOT/tests/browser/flame.js"
}
