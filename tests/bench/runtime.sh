#!/bin/bash
# py-spy and rbspy, merged with perf: how far the shares are from known CPU times, in the worst run.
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

# under FUNCTION: its percentage of all the time.
under() {
	awk -v name="$1" '{ all += $NF; if ($0 ~ ":" name "[; ]") own += $NF }
		END { printf "%.1f\n", 100 * own / all }' runtime.out/profile.folded
}

# zlib_outside FUNCTION: milliseconds in zlib's frames under any other Python function.
zlib_outside() {
	awk -v own=":$1;" '/[.]py:/ && /deflate|longest_match|libz/ && !index($0, own) { ns += $NF }
		END { printf "%.0f\n", ns / 1e6 }' runtime.out/profile.folded
}

# Without the in-process sampler, a Python is to perfrec as one that was started elsewhere.
python=(env -u PERFPIPE_SAMPLER -u LD_PRELOAD python3.12)

profile() {
	"${pinning[@]}" perfpipe run --force -o runtime.out --runtime auto -- "$@" >runtime.txt 2>&1
}

# run_all WHERE
run_all() {
	for ((run = 0; run < runs; run++)); do
		profile "${python[@]}" "$sources/train.py"
		printf '%s %s\n' burn 1.1 tokenize 1.1 compress 0.9 read_random 0.6 waiter 0 | worst_error |
			paste - <(zlib_outside compress)
		profile ruby "$sources/web.rb"
		printf '%s %s\n' burn 1 render 1 wait_db 0 | worst_error | paste - <(under wait_db)
		profile "${python[@]}" "$sources/alternate.py"
		grep -E '^(squeeze|digest|count) ' runtime.txt | worst_error | paste - <(zlib_outside squeeze)
	done | paste - - - >runtime.table
	figure "train.py, $1: worst error" "$(column 1 | tail -n 1)" points
	figure "  most of zlib under another function" "$(column 2 | tail -n 1)" ms '<=' 0
	figure "web.rb, $1: worst error" "$(column 3 | tail -n 1)" points
	figure "  most under its sleep" "$(column 4 | tail -n 1)" % '<' 2
	figure "alternate.py, $1: worst error" "$(column 5 | tail -n 1)" points
	figure "  most of zlib under another function" "$(column 6 | tail -n 1)" ms '<=' 0
}

column() {
	cut -f "$1" runtime.table | sort -n
}

first_cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
pinning=()
run_all "all CPUs"
pinning=(taskset -c "$first_cpu")
run_all "one CPU"
