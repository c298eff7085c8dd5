#!/usr/bin/env bats
# The stacks of bpftrace, bcc and DTrace, which have a frame to a line.
load helpers

TRACERS=$DATA/tracers

stacks() {
	perfpipe unfold --strict --pid 7 "$@" | perfpipe fold
}

@test "each tracer's output gives its stacks, also pasted or saved on Windows" {
	local text
	for text in "$TRACERS"/*.txt; do
		echo "$text"
		same "$(stacks "$text")" "$(<"${text%.txt}.folded")"
		same "$(sed 's/$/\r/' "$text" | stacks)" "$(<"${text%.txt}.folded")"
		same "$(printf %s "$(<"$text")" | stacks)" "$(<"${text%.txt}.folded")"
		# Only its indent tells one of DTrace's keys from a frame.
		[[ $text == *dtrace-keys* ]] ||
			same "$(sed 's/^\s*//' "$text" | stacks)" "$(<"${text%.txt}.folded")"
	done
}

@test "views read a tracer's output as it is" {
	same "$(perfpipe top "$TRACERS/dtrace.txt")" \
		"$(perfpipe unfold --pid 7 "$TRACERS/dtrace.txt" | perfpipe top)"
}

@test "a unit that the tracer states is used, and no other" {
	local name event
	while read -r name event; do
		same "$(perfpipe unfold --pid 7 "$TRACERS/$name.txt" | grep ^event | cut -f 3- | tr '\t' ' ')" "$event"
	done <<-'END'
		bcc-profile samples count cpu
		bcc-offcputime wait ns wait
		bcc-memleak memory bytes memory
		bpftrace weight count other
		dtrace weight count other
	END
}

@test "bcc's processes, and the binaries of frames, reach the stream" {
	same "$(perfpipe unfold "$TRACERS/bcc-profile.txt" | perfpipe fold --pid | cut -d ';' -f 1)" \
		$'kiln-4102\nkiln-4102\npool_3-4200'
	contains "$(perfpipe unfold --pid 7 "$TRACERS/dtrace.txt" | grep ^dso)" libc.so.1
}

@test "bpftrace's maps are not added to each other" {
	printf '%s\n' '@bytes[' '  read+9' ']: 4096' '@calls[' '  read+9' ']: 2' '@start[4102]: 99812' >in
	run -0 --separate-stderr perfpipe unfold --strict --pid 7 in
	contains "$stderr" 'the map @start is left out'
	same "$(perfpipe fold --event @bytes <<<"$output")" 'read 4096'
	same "$(perfpipe fold --event @calls <<<"$output")" 'read 2'
}

@test "a stack with no number, and one that the tracer dropped, are losses" {
	printf '%s\n' '@[' '  a+1' ']: 4' '@[' '  b+1' ']: ' '[2, 4)    7 |@@@@|' '' '@[' '  c+1' >in
	run -3 --separate-stderr perfpipe unfold --strict --pid 7 in
	contains "$stderr" 'lost 2 stacks: in:4: '
	same "$(perfpipe fold <<<"$output" 2>/dev/null)" 'a 4'
	run -3 --separate-stderr perfpipe unfold --strict --pid 7 < <(head -n -2 "$TRACERS/dtrace.txt")
	contains "$stderr" 'lost 1 stack'
	echo 'WARNING: 5 stack traces could not be displayed.' | cat "$TRACERS/bcc-profile.txt" - >in
	run -3 perfpipe unfold --strict in
	contains "$output" 'in says: WARNING: 5 stack traces'
}
