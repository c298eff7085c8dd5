#!/usr/bin/env bats
# The reader and the writer, through expand and select.
load helpers

fixture=$DATA/formats/stream-1.pp

records() {
	grep -aEv '^(#|$)'
}

# The fixture is from before events had a kind.
without_kinds() {
	sed -E '/^event\t/s/\t(cpu|gpu|gpu-idle|energy|other)$//'
}

@test "a version 1 stream is written again byte for byte, with each event's kind" {
	perfpipe select "$fixture" >got
	diff <(grep -v '^#tool' "$fixture") <(grep -v '^#tool' got | without_kinds)
}

@test "the expanded form loses nothing" {
	perfpipe expand "$fixture" | perfpipe select | records | without_kinds >got
	diff <(records <"$fixture") got
}

@test "expanded lines survive grep, sort and awk" {
	run --separate-stderr bash -c "perfpipe expand '$fixture' | grep 'main;step' | perfpipe fold --strict"
	same "$status: $output" "0: kiln;main;train.py:step;scale<float>_[g] 50000"

	grep -v ^lost "$fixture" >whole.pp
	perfpipe expand whole.pp whole.pp | sort | perfpipe fold --strict --raw --event gpu >got
	same "$(cat got)" "kiln;main;step (train.py:40);scale<float>_[g] 100000"

	perfpipe expand whole.pp |
		awk -F'\t' -v OFS='\t' '$1 == "sample" { sub(/^main;/, "", $9); $8 *= 1.5e6 } { print }' |
		perfpipe fold --strict --raw --event gpu >got
	same "$(cat got)" "kiln;step;scale<float> 75000000000"
}

@test "a stage can write samples with no header and no definitions" {
	printf 'sample\t-\t-\t-\t-\tbytes(count)\t1\t42\tmain;load\tapp\n' | perfpipe fold --strict >got
	same "$(cat got)" "app;main;load 42"
}

@test "the specification's examples run" {
	sed -n '/^```text/,/^```/p' "$ROOT/docs/stream.md" | grep -v '^```' >profile.pp
	sed -n '/^```sh/,/^```/p' "$ROOT/docs/stream.md" | grep -v '^```' | bash | perfpipe fold --strict >got
	same "$(cat got)" "kiln;main;grind 4000000"
}

@test "unknown kinds and trailing fields pass through" {
	stream >in.pp <<-'END'
		thermal | 1.5 | cpu0 | 71
		note | a | b | later | fields
	END
	same "$(perfpipe select --strict in.pp | records)" "$(records <in.pp)"
}

@test "each header resets the ids, and any id may be used" {
	{
		printf 'event | 1 | e | count\nframe | 4000000000 | - | - | - | far\nstack | 70000 | 4000000000\n' 
		echo 'sample | - | - | - | - | 1 | 1 | 5 | 70000 | a'
	} | stream >in.pp
	echo 'sample | - | - | - | - | 1 | 1 | 7 | 70000 | a' | stream >>in.pp
	run --separate-stderr perfpipe fold in.pp
	same "$output" "a;far 5"
	contains "$stderr" "lost 1 sample: in.pp: "
	contains "$stderr" "line 10"
}

@test "a stream with no #end is salvaged and names the stage that died" {
	head -n 9 "$fixture" >cut.pp
	run --separate-stderr perfpipe fold cut.pp
	same "$status $(total <<<"$output")" "0 1000000"
	contains "$stderr" "no #end, so expand died"
	run -3 perfpipe fold --strict cut.pp
}

@test "cat does not turn a cut line into a sample" {
	printf '\n#perfpipe 1\nsample\t-\t-\t-\t-\te(count)\t1\t5\tmain\twork' >cut.pp
	echo 'sample | - | - | - | - | e(count) | 1 | 7 | main | worker' | stream >whole.pp
	run --separate-stderr perfpipe fold < <(cat cut.pp whole.pp)
	same "$output" "worker;main 7"
	contains "$stderr" "lost 1 sample"
}

@test "a loss reaches the last stage and --strict" {
	run -3 --separate-stderr bash -c "perfpipe expand '$fixture' | perfpipe select | perfpipe fold --strict"
	same "$stderr" "fold: read lost 3 samples of pid 4102: the ring buffer overflowed"
}

@test "gzip, zstd, joined members, CR LF and a byte-order mark read the same" {
	need zstd
	perfpipe expand "$fixture" "$fixture" >expected
	cat <(gzip <"$fixture") <(gzip <"$fixture") | perfpipe expand | diff expected -
	cat <(zstd <"$fixture") <(zstd <"$fixture") | perfpipe expand | diff expected -
	{ printf '\xef\xbb\xbf' && sed 's/$/\r/' "$fixture" "$fixture"; } | perfpipe expand | diff expected -
}

@test "cut compressed data keeps what came before" {
	need zstd
	seq 200000 | sed 's/.*/sample | - | - | - | - | e(count) | 1 | 1 | f& | a/' | stream >in.pp
	for compressor in gzip zstd; do
		$compressor <in.pp >whole
		head -c $(($(stat -c %s whole) / 2)) whole >half
		run --separate-stderr perfpipe fold half
		between "$(total <<<"$output")" 20000 180000
		contains "$stderr" "the compressed data is cut short"
	done
}

@test "a line or a stack over the limit costs only itself" {
	{
		echo 'sample | - | - | - | - | e(count) | 1 | 1 | before | a'
		head -c 17000000 /dev/zero | tr '\0' x && echo
		echo "sample | - | - | - | - | e(count) | 1 | 1 | $(seq -s ';' 65537) | a"
		echo 'sample | - | - | - | - | e(count) | 1 | 1 | after | a'
	} | stream >in.pp
	run --separate-stderr perfpipe fold in.pp
	same "$output" $'a;after 1\na;before 1'
	contains "$stderr" "lost 1 sample"
	contains "$stderr" "lost 1 line"
}

@test "a zstd window over the limit is not called damage" {
	need zstd
	echo '#perfpipe 1' | zstd -q --long=30 >long.zst
	run -3 --separate-stderr perfpipe expand --strict long.zst
	contains "$stderr" 'zstd -d --long'
}

@test "a decompression bomb is stopped" {
	need zstd
	head -c 32M /dev/zero | tr '\0' x | zstd -q >piece
	{ stream </dev/null | zstd -q && for _ in {1..400}; do cat piece; done; } >bomb.zst
	run -3 --separate-stderr perfpipe expand --strict bomb.zst
	contains "$stderr" "expands more than 5000 times"
}

@test "a newer version is refused" {
	run -1 perfpipe expand < <(printf '\n#perfpipe 2\n#end\n')
	contains "$output" "version 2"
}

@test "input of the wrong kind names the command that reads it" {
	run -1 perfpipe expand < <(echo 'main;work 12')
	contains "$output" "perfpipe unfold"
	run -1 perfpipe expand < <(printf 'kiln 41 3.5: cpu-clock:\n\t11c4 grind (/bin/kiln)\n')
	contains "$output" "perfpipe parse"
	run -1 perfpipe expand < <(printf 'PERFILE2\x68\0\0\0')
	contains "$output" "perfpipe read"
	run -1 perfpipe expand .
	contains "$output" ". is not a recording"
	run -1 perfpipe expand absent.pp
	same "$output" "expand: absent.pp: No such file or directory"
}

@test "messages cannot steer the terminal" {
	printf '%s\n' 'lost | - | - | x | 1 | \x1b[2J\xc2\x9b | samples' | stream >in.pp
	run perfpipe fold in.pp
	contains "$output" '\x1b[2J\xc2\x9b'
	run perfpipe summary in.pp
	contains "$output" '\x1b[2J\xc2\x9b'
}
