# shellcheck shell=bash
# Programs that know their own time and callers, and how a profile is held against what they print.
# tests/cli/truth.bats and tests/bench/truth.sh share this.
TRUTH=${BASH_SOURCE[0]%/*}

# truth_build NAME...: each program, in the current directory, as its compiler builds by default.
truth_build() {
	local name
	for name; do
		case $name in
		c) cc -O2 -pthread "$TRUTH/truth.c" -o c ;;
		c-O0) cc -pthread "$TRUTH/truth.c" -o c-O0 ;;
		static) cc -O2 -static -pthread "$TRUTH/truth.c" -o static ;;
		c++) c++ -O2 "$TRUTH/truth.cc" -o c++ ;;
		rust) rustc -O -g "$TRUTH/truth.rs" -o rust ;;
		go) GOCACHE=$PWD/go-cache go build -o go "$TRUTH/truth.go" ;;
		java) javac -d . "$TRUTH/Truth.java" ;;
		python) cp "$TRUTH/truth.py" . ;;
		node) cp "$TRUTH/truth.js" . ;;
		esac || return
	done
}

# The command of `timed`: it adds the line "total NS" for all that COMMAND used, to its very end.
# shellcheck disable=SC2016,SC2034 # That shell expands it; the callers use it.
TIMED=(bash -c '"$@"; status=$?; times >&2; exit $status' timed)

# truth_compare TRUTH < FOLDED: prints, in percent, the largest error in a function's share, the
# share of whole stacks, and the profile's total as a share of the true one.
truth_compare() {
	awk 'NR == FNR { truth[$1] = $2; next }
		{
			all += $NF
			if ($0 !~ /^[^;]*;\[(truncated|unsampled)/) whole += $NF
			for (name in truth) if ($0 ~ "[;.:]" name "[;( _]") seen[name] += $NF
		}
		END {
			for (name in truth) {
				error = 100 * (seen[name] / all - truth[name] / truth["total"])
				if (name != "total" && error * error > worst * worst) worst = error
			}
			printf "%.2f %.2f %.2f\n", worst < 0 ? -worst : worst, 100 * whole / all, 100 * all / truth["total"]
		}' "$1" -
}
