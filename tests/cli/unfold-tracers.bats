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

@test "a key of [ustack, kstack] has the kernel inside, even where a late entry shows the order" {
	printf '%s\n' '@[' '  read+9' '  main+1' ', ' '  copy+1' '  vfs_read+2' ']: 2' \
		'@[' '  write+9' '  main+1' ', ' '  vfs_write+2' '  entry_SYSCALL_64+8' ']: 5' >in
	same "$(stacks in)" $'main;read;vfs_read;copy 2\nmain;write;entry_SYSCALL_64;vfs_write 5'
}

@test "reports at intervals are added up, and the user is told" {
	printf '@[\n  a+1\n]: %d\n\n' 10 20 >in
	run -0 --separate-stderr stacks in
	same "$output" 'a 30'
	contains "$stderr" 'several reports of @'
}

@test "a message inside an entry is no frame, and an entry without its start is no stack" {
	printf '%s\n' '  a+1' ']: 10' '@[' '  b+1' 'Lost 5 events' '  main+2' ']: 12' >in
	run -3 --separate-stderr stacks in
	same "$output" 'main;b 12'
	contains "$stderr" 'in says: Lost 5 events'
	contains "$stderr" 'lost 1 stack: in:2: '
}

@test "bpftrace's stats() weigh by their total, in both spellings" {
	same "$(printf '@[\n  a+1\n]: %s\n' 'count 2, average 3, total 6' | stacks)" 'a 6'
	same "$(printf '@[\n  a+1\n]: %s\n' '{ .count = 2, .average = 3, .total = 6 }' | stacks)" 'a 6'
}

# shellcheck disable=SC2016 # The backquotes are DTrace's.
@test "DTrace's numeric keys and histograms are not taken for counts" {
	local stack=$'              libc.so.1`read+0x15\n              bash`main+0x44'
	same "$(printf '%9s\n%s\n%17s\n' 1234 "$stack" 4 5678 "$stack" 6 | stacks)" $'1234;main;read 4\n5678;main;read 6'
	same "$(printf '\n%s\n%9s %16s\n' "$stack" 1234 4 | stacks)" '1234;main;read 4'
	printf '%s\n' '  bash' "$stack" '' '     value  ------------- Distribution ------------- count' \
		'      1024 |                                         0' \
		'      2048 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@ 3' '' "$stack" '                7' >in
	run -3 --separate-stderr stacks in
	same "$output" 'main;read 7'
	contains "$stderr" 'lost 1 stack'
}
