#!/bin/bash
# The join with py-spy and rbspy: how far the shares are from known CPU times, in the worst run.
# shellcheck source=helpers.bash
. "${BASH_SOURCE[0]%/*}/helpers.bash"

sources=$ROOT/tests/data/runtime
runs=${RUNS:-20}
for program in py-spy python3.12 rbspy ruby; do
	command -v $program >/dev/null || {
		echo "skipped: $program is not installed"
		exit
	}
done

# worst_error < "FUNCTION SECONDS" lines: the largest, in points, among those functions.
worst_error() {
	awk 'NR == FNR { ns[$1] = $2 * 1e9; next }
		{ all += $NF; for (name in ns) if ($0 ~ ":" name "[; ]") ns[name] -= $NF }
		END {
			for (name in ns) if (ns[name] ^ 2 > worst ^ 2) worst = ns[name]
			printf "%.1f\n", 100 * sqrt(worst ^ 2) / all
		}' - runtime.out/profile.folded
}

# under FUNCTION [REGEX]: its percentage of the stacks that match.
under() {
	awk -v name="$1" -v among="${2:-}" '$0 ~ among { all += $NF; if ($0 ~ ":" name "[; ]") own += $NF }
		END { printf "%.1f\n", 100 * own / all }' runtime.out/profile.folded
}

zlib_under() {
	under "$1" 'deflate|longest_match|libz'
}

profile() {
	"${pinning[@]}" perfpipe run --force -o runtime.out --runtime auto -- "$@" >runtime.txt 2>&1
}

# run_all WHERE [TARGET...]
run_all() {
	for ((run = 0; run < runs; run++)); do
		profile python3.12 "$sources/train.py"
		printf '%s %s\n' burn 1.1 tokenize 1.1 compress 0.9 read_random 0.6 waiter 0 | worst_error |
			paste - <(zlib_under compress)
		profile ruby "$sources/web.rb"
		printf '%s %s\n' burn 1 render 1 wait_db 0 | worst_error | paste - <(under wait_db)
		profile python3.12 "$sources/alternate.py"
		grep -E '^(squeeze|digest|count) ' runtime.txt | worst_error | paste - <(zlib_under squeeze)
	done | paste - - - >runtime.table
	figure "train.py, $1: worst error" "$(column 1 | tail -n 1)" points "${@:2}"
	figure "  least of zlib under compress" "$(column 2 | head -n 1)" %
	figure "web.rb, $1: worst error" "$(column 3 | tail -n 1)" points "${@:2}"
	figure "  most under its sleep" "$(column 4 | tail -n 1)" % '<' 2
	figure "alternate.py, $1: worst error" "$(column 5 | tail -n 1)" points
	figure "  least of zlib under squeeze" "$(column 6 | head -n 1)" %
}

column() {
	cut -f "$1" runtime.table | sort -n
}

first_cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
pinning=()
run_all "all CPUs" '<=' 5
pinning=(taskset -c "$first_cpu")
run_all "one CPU"

ping_pong="taskset -c $first_cpu python3.12 '$ROOT/tests/bench/workloads/ping_pong.py'"
RUNS=5 measure "perfpipe perfrec --force -o runtime.out --runtime none -- $ping_pong"
alone=$WALL
RUNS=5 measure "perfpipe perfrec --force -o runtime.out -- $ping_pong"
figure "a ping-pong between two processes, under perf" "$alone" s
figure "  with py-spy and the log of switches" "$(calc "$WALL / $alone")" times
