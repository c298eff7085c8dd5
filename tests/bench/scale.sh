#!/bin/bash
# At ten times the input, time should be linear and memory should follow only the distinct stacks.
# shellcheck source=helpers.bash
. "$(dirname "$0")/helpers.bash"
RUNS=2

# tenfold WHAT COMMAND: the command reads $n copies of its input, for 1 and then 10.
tenfold() {
	n=1 measure "$2"
	local wall=$WALL peak=$PEAK
	n=10 measure "$2"
	figure "$1: time at 10 times the input" "$(calc "$WALL / $wall")" times '<=' 12
	figure "$1: memory ($peak MiB at first)" "$(calc "$PEAK / $peak")" times '<=' 1.25
}

# copies FILE: $n of it.
copies() {
	local i
	for ((i = 0; i < ${n:?}; i++)); do cat "$1"; done
}
export -f copies

recording fp
[ -e fp.txt ] || perfpipe perf script --no-inline -i fp.data >fp.txt
perfpipe read --no-inline fp.data >fp.pp 2>/dev/null
perfpipe fold fp.pp >fp.folded

tenfold "parse | fold" 'copies fp.txt | perfpipe parse | perfpipe fold'
# shellcheck disable=SC2016 # The inner shell expands it.
tenfold read 'perfpipe read --no-inline $(yes fp.data | head -n "$n")'
tenfold unfold 'copies fp.folded | perfpipe unfold --pid 1'
for command in 'select --frame parse' flame top 'export --to pprof' summary; do
	tenfold "$command" "copies fp.pp | perfpipe $command"
done

# Ranks run the same code, each on its own host and with its own pids.
perfpipe select --to +0.25 fp.pp >rank.pp
for count in 100 1000; do
	rm -rf "ranks$count"
	for ((rank = 0; rank < count; rank++)); do
		directory=ranks$count/node$((rank / 8))-rank$rank
		mkdir -p "$directory"
		sed "s/^#perfpipe 1.*/#perfpipe 1\thost=node$((rank / 8))\trank=$rank/" rank.pp \
			>"$directory/profile.pp"
	done
done
measure 'perfpipe report ranks100'
wall=$WALL
measure 'perfpipe report ranks1000'
figure "report: 1,000 ranks of $(grep -c ^sample rank.pp) samples" "$WALL" s
figure "report: 1,000 ranks against 100" "$(calc "$WALL / $wall")" times '<=' 12
rm -rf ranks100 ranks1000
