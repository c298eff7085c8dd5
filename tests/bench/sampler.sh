#!/bin/bash
# The in-process sampler beside py-spy: what each costs, and how far its shares are from the truth.
# shellcheck source=helpers.bash
. "${BASH_SOURCE[0]%/*}/helpers.bash"

python=${PYTHON:-python3.12} runs=${RUNS:-3} turns=${TURNS:-500} seconds=${SECONDS_EACH:-10}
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
	{ py-spy record --rate 100 --format raw -o py-spy.folded -- "$@" 2>&1 || true; } |
		grep -E '^(in_[a-z]+|turn) [0-9.]+$'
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

# cost WAY: what it adds to a loop that takes turns with a bare one on the last CPU, in percent. The
# turns that differ most, a tenth each way, are left out.
cost() {
	local steady=(taskset -c $(($(nproc) - 1)) setarch -R env PYTHONHASHSEED=0
		"$python" "$ROOT/tests/bench/workloads/steady.py")
	rm -f first second
	mkfifo first second
	"${steady[@]}" first second "$turns" >bare.turns &
	printf . >first
	"$1" "${steady[@]}" second first "$turns" >profiled.turns
	wait
	paste bare.turns profiled.turns | awk '{ print 100 * ($4 / $2 - 1) }' | sort -g |
		awk -v turns="$turns" 'NR > turns / 10 && NR <= turns * 9 / 10 { sum += $1; count++ }
			END { printf "%.2f\n", sum / count }'
}

median_cost() {
	for ((run = 0; run < runs; run++)); do cost "$1"; done | sort -g | sed -n "$((runs / 2 + 1))p"
}

if [ "${1:-}" != shares ]; then
	figure "a steady Python loop, against itself" "$(median_cost alone)" "% more"
	figure "  its length" "$(awk '{ sum += $2 } END { print sum }' bare.turns)" s
	figure "  the sampler alone" "$(median_cost under_sampler_alone)" "% more" '<' 2
	figure "  all of perfrec's defaults" "$(median_cost under_perfpipe)" "% more"
	figure "  py-spy, 100 a second" "$(median_cost under_py_spy)" "% more"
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
