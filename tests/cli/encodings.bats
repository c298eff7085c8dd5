#!/usr/bin/env bats
# Every reader takes text in the encoding that its byte-order mark names.
load helpers

# as ENCODING < TEXT: as Windows saves it, with a mark and CR LF.
as() {
	{ printf '\xef\xbb\xbf' && sed 's/$/\r/'; } | iconv -f utf-8 -t "$1"
}

# reads_alike FILE COMMAND: the shell command prints the same for the file in each encoding.
reads_alike() {
	local encoding want
	want=$(bash -o pipefail -c "$2" <"$1")
	[ -n "$want" ]
	for encoding in utf-8 utf-16le utf-16be utf-32le utf-32be; do
		same "$(as $encoding <"$1" | bash -o pipefail -c "$2")" "$want"
	done
	same "$(as utf-16le <"$1" | gzip | bash -o pipefail -c "$2")" "$want"
}

@test "perf's text, folded stacks, a stream and a power log read the same in every encoding" {
	reads_alike "$DATA/perf-script/srcline.txt" 'perfpipe parse --strict | perfpipe fold'
	printf 'main;größe 3\nmain;测试 2\nmain;🔥 1\n' >folded
	reads_alike folded 'perfpipe unfold --strict --pid 7 | perfpipe fold'
	reads_alike folded 'perfpipe top --strict'
	perfpipe unfold --pid 7 folded >stream.pp
	reads_alike stream.pp 'perfpipe fold --strict'
	reads_alike "$DATA/power/nvidia-smi.csv" 'perfpipe power --from-log | perfpipe energy --total'
}

@test "lines may end in CR alone, and spaces may be a web page's" {
	local file command edit
	while read -r file command; do
		for edit in "tr '\n' '\r'" "sed 's/  /\xc2\xa0 /g'"; do
			same "$(bash -c "$edit | perfpipe $command --strict" <"$DATA/$file")" \
				"$(bash -c "perfpipe $command --strict" <"$DATA/$file")"
		done
	done <<-'END'
		perf-script/comm-spaces.txt parse
		tracers/bcc-profile.txt unfold
		tracers/bpftrace.txt unfold
		runtime/pyspy-default.txt unfold
		power/dmon.txt power --from-log
	END
}

@test "a character may lie across two reads" {
	awk 'BEGIN { for (i = 0; i < 40000; i++) print "🔥测;f" i % 10, 1 }' | as utf-16le >long
	same "$(dd if=long bs=4099 status=none | perfpipe unfold --strict --pid 7 | perfpipe fold)" \
		"$(printf '🔥测;f%d 4000\n' {0..9})"
}

@test "files that each have a mark can be joined" {
	{ echo 'main;a 1' | as utf-16le && echo 'main;a 2' | as utf-16le; } >joined
	same "$(perfpipe unfold --strict --pid 7 joined | perfpipe fold)" 'main;a 3'
}

@test "a lone surrogate costs one character, and a cut inside a character is a loss" {
	printf '\xff\xfea\0\0\xd8b\0 \0001\0\n\0' >odd
	same "$(perfpipe unfold --strict --pid 7 odd | perfpipe fold)" $'a\xef\xbf\xbdb 1'
	printf 'a 1\nb 25' | as utf-16le | head -c -3 >short
	run -3 --separate-stderr perfpipe unfold --strict --pid 7 short
	contains "$stderr" 'cut in the middle of a character'
	same "$(perfpipe fold <<<"$output" 2>/dev/null)" 'a 1'
}

@test "UTF-16 without its mark is refused by name" {
	local encoding command
	for encoding in utf-16le utf-16be; do
		iconv -t $encoding "$DATA/power/nvidia-smi.csv" >bare
		for command in 'power --from-log' unfold parse top; do
			run -1 bash -c "perfpipe $command bare"
			contains "$output" 'UTF-16 text without its byte-order mark'
		done
	done
}
