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

# truth_compare TRUTH < FOLDED: prints four percentages. They are the largest error in the share of
# a timed function, the shares of [truncated] and of [unsampled...], and the total of the true total.
truth_compare() {
	awk 'NR == FNR { truth[$1] = $2; next }
		{
			all += $NF
			if (/;\[truncated\]/) truncated += $NF
			if (/;\[unsampled/) unsampled += $NF
			for (name in truth) if ($0 ~ "[;.:~*]" name "[;( _]") seen[name] += $NF
		}
		END {
			for (name in truth) {
				error = seen[name] / all - truth[name] / truth["total"]
				if (error < 0) error = -error
				if (name != "total" && error > worst) worst = error
			}
			printf "%.2f %.2f %.2f %.2f\n", 100 * worst, 100 * truncated / all,
				100 * unsampled / all, 100 * all / truth["total"]
		}' "$1" -
}
