#!/bin/bash
# What recording waits costs a server that switches often, and a program with many parked threads.
# shellcheck source=helpers.bash
. "${BASH_SOURCE[0]%/*}/helpers.bash"

median() {
	sort -g | awk '{ values[NR] = $1 } END { print values[int((NR + 1) / 2)] }'
}

# cost WHAT ARGUMENT...: the rounds lost to recording waits, as the median of alternating pairs.
cost() {
	local pair without with
	for ((pair = 0; pair < ${PAIRS:-9}; pair++)); do
		read -r without _ < <(perfpipe perfrec --force -o wait.out --no-wait -- "$PROGRAMS/waits" "${@:2}")
		wait $!
		read -r with _ < <(perfpipe perfrec --force -o wait.out -- "$PROGRAMS/waits" "${@:2}")
		wait $!
		calc "100 * ($without - $with) / $without"
	done | median >cost.txt
	figure "$1" "$(<cost.txt)" % '<=' 3
}

# The work of a request that gives about 50,000 switches a second on this machine.
work=4000
for _ in 1 2 3 4; do
	read -r _ switches < <("$PROGRAMS/waits" server 0.25 $work)
	work=$((work * switches * 4 / 50000 + 1))
done
figure "context switches of the server, unprofiled" $((switches * 4)) "a second"
cost "its throughput lost to waits, against --no-wait" server "${LENGTH:-2}" $work
cost "the same for a loop beside 1,000 parked threads" parked 1000 "${LENGTH:-2}"

# perfrec's own CPU time, once they are all parked.
for option in --no-wait ''; do
	# shellcheck disable=SC2016 # The inner shell expands these.
	perfpipe perfrec --force -o wait.out $option -- sh -c '
		used() { cat /proc/$PPID/task/*/schedstat | awk "{ ns += \$1 } END { printf \"%.0f\", ns }"; }
		"$0" idle 1000 4 & sleep 1; before=$(used); sleep 2; echo "($(used) - $before) / 2e7"; wait' \
		"$PROGRAMS/waits" >used.txt
	figure "perfrec beside 1,000 parked threads alone${option:+, $option}" "$(calc "$(<used.txt)")" "% of a CPU"
done
