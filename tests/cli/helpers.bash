# shellcheck shell=bash
# What every command-line test shares. Each test starts in an empty directory of its own.
bats_require_minimum_version 1.5.0

ROOT=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)
export ROOT BUILD=${BUILD:-$ROOT/build}
export DATA=$ROOT/tests/data PROGRAMS=$BUILD/tests/programs SHARED=${SHARED:-$ROOT/../shared}
export PATH=$BUILD/bin:$ROOT/build/test-tools/bin:$PATH LC_ALL=C

# A file with a setup() of its own calls this first.
common_setup() {
	set -o pipefail
	cd "$BATS_TEST_TMPDIR" || return
}

setup() {
	common_setup
}

need() {
	local program
	for program; do
		command -v "$program" >/dev/null || skip "$program is not installed"
	done
}

need_root() {
	[ "$(id -u)" = 0 ] || skip "needs root"
}

need_shared() {
	[ -e "$SHARED/$1" ] || skip "../shared/$1 is not there"
}

need_perf() {
	perfpipe perf record -q -e cpu-clock -N -o "$BATS_RUN_TMPDIR/probe.$BASHPID" true 2>/dev/null ||
		skip "perf cannot record here"
}

# contains TEXT PART
contains() {
	[[ $1 == *"$2"* ]] || {
		printf 'expected: %s\nin: %s\n' "$2" "$1" >&2
		return 1
	}
}

# lacks TEXT PART
lacks() {
	[[ $1 != *"$2"* ]] || {
		printf 'did not expect: %s\nin: %s\n' "$2" "$1" >&2
		return 1
	}
}

# same ACTUAL EXPECTED
same() {
	diff -u --label expected --label actual <(printf '%s\n' "$2") <(printf '%s\n' "$1") >&2
}

# between VALUE LOW HIGH
between() {
	awk -v value="$1" -v low="$2" -v high="$3" \
		'BEGIN { exit !(value != "" && value + 0 >= low && value + 0 <= high) }' || {
		echo "'$1' is not between $2 and $3" >&2
		return 1
	}
}

# total [REGEX] < FOLDED: the weight of the stacks that match.
total() {
	PATTERN=${1:-} awk '$0 ~ ENVIRON["PATTERN"] { sum += $NF } END { printf "%.0f\n", sum }'
}

# share REGEX < FOLDED: their percentage of all the weight.
share() {
	PATTERN=$1 awk '{ all += $NF } $0 ~ ENVIRON["PATTERN"] { sum += $NF }
		END { if (all) printf "%.2f\n", 100 * sum / all }'
}

# stream < LINES: a segment of these records, with " | " standing for a tab.
stream() {
	printf '\n#perfpipe 1%s\n' "${1:+$'\t'$1}"
	sed 's/ | /\t/g'
	printf '#end\n'
}
