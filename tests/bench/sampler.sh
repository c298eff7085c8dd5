#!/bin/bash
# The in-process sampler beside py-spy: what each costs, and how far its shares are from the truth.
# shellcheck source=helpers.bash
. "${BASH_SOURCE[0]%/*}/helpers.bash"

python=${PYTHON:-python3.12} runs=${RUNS:-3} seconds=${SECONDS_EACH:-4}
for program in py-spy "$python"; do
	command -v "$program" >/dev/null || {
		echo "skipped: $program is not installed"
		exit
	}
done

alone() {
	"$@"
}

under_perfpipe() {
	perfpipe perfrec --force -o sampler.out -- "$@"
}

# With no perf beside it, the sampler's own cost can be seen.
under_sampler_alone() {
	PERFPIPE_PERF=/dev/null perfpipe perfrec --force --no-wait -o sampler.out -- "$@" 2>/dev/null
}

# py-spy exits 1 if the program ends before it does.
under_py_spy() {
	{ py-spy record --rate "${RATE:-100}" --format raw -o py-spy.folded -- "$@" 2>&1 || true; } |
		grep -E '^(in_[a-z]+ )?[0-9.]+$'
}

under_py_spy_fast() {
	RATE=1000 under_py_spy "$@"
}

# error FOLDED < "FUNCTION NS" lines: the largest difference in their shares, in points.
error() {
	awk 'NR == FNR { truth[$1] = $2; all += $2; next }
		{ for (name in truth) if ($0 ~ "[;:]" name "[; ]") { got[name] += $NF; seen += $NF } }
		END {
			for (name in truth) {
				off = 100 * (got[name] / seen - truth[name] / all)
				if (off ^ 2 > worst ^ 2) worst = off
			}
			printf "%.1f\n", sqrt(worst ^ 2)
		}' - "$1"
}

if [ "${1:-}" != shares ]; then
	ways=(alone under_sampler_alone under_perfpipe under_py_spy under_py_spy_fast)
	for ((run = 0; run < runs; run++)); do
		for way in "${ways[@]}"; do
			echo "$way $($way "$python" "$ROOT/tests/bench/workloads/steady.py" "${ROUNDS:-20000}")"
		done
	done | sort -k 2 -n >sampler.times
	best() {
		awk -v way="$1" '$1 == way { print $2; exit }' sampler.times
	}
	cost() {
		calc "100 * ($(best "$1") / $(best alone) - 1)"
	}
	figure "a steady Python loop, alone" "$(best alone)" s
	figure "  the sampler alone" "$(cost under_sampler_alone)" "% more" '<' 2
	figure "  all of perfrec's defaults" "$(cost under_perfpipe)" "% more"
	figure "  py-spy, 100 a second" "$(cost under_py_spy)" "% more"
	figure "  py-spy, 1000 a second" "$(cost under_py_spy_fast)" "% more"
fi

[ "${1:-}" != cost ] || exit 0
for scenario in alternation deep pool brief tasks native system_calls; do
	command=("$python" "$ROOT/tests/programs/shares.py" "$scenario" "$seconds")
	under_perfpipe "${command[@]}" >sampler.truth
	perfpipe fold --event cpu sampler.out >sampler.folded
	figure "$scenario: worst share" "$(error sampler.folded <sampler.truth)" "points off" '<=' 2
	under_py_spy "${command[@]}" >sampler.truth
	figure "  py-spy" "$(error py-spy.folded <sampler.truth)" "points off"
done
