# shellcheck shell=bash
# What every command-line test shares. Each test starts in an empty directory of its own.
bats_require_minimum_version 1.5.0

ROOT=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)
export ROOT BUILD=${BUILD:-$ROOT/build}
export DATA=$ROOT/tests/data PROGRAMS=$BUILD/tests/programs SHARED=${SHARED:-$ROOT/../shared}
export PATH=$BUILD/bin:$ROOT/build/test-tools/bin:$PATH LC_ALL=C
# No test asks a real server for symbols.
unset DEBUGINFOD_URLS
export PERF_CONFIG=$DATA/perfconfig

# A file with a setup() of its own calls this first.
common_setup() {
	set -o pipefail
	cd "$BATS_TEST_TMPDIR" || return
	[ -z "${FILE_SKIP_REASON:-}" ] || skip "$FILE_SKIP_REASON"
}

# file_can_run CHECK...: for setup_file(), where a skip is a failure before bats 1.9. If the check
# skips, so will each test of the file.
file_can_run() {
	FILE_SKIP_REASON=$(
		# shellcheck disable=SC2317 # The check calls it.
		skip() { echo "$1" && exit; }
		"$@"
	)
	export FILE_SKIP_REASON
	[ -z "$FILE_SKIP_REASON" ]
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

# perf_record OPTION...: newer kernels refuse an ordinary user's call chains unless they leave the
# kernel out.
perf_record() {
	local options=(-q -N)
	[ "$(id -u)" = 0 ] || options+=(--user-callchains)
	perfpipe perf record "${options[@]}" "$@"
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

# copy_tree [DIR]: a copy of the built tree in $TREE, for a test to change.
copy_tree() {
	TREE=${1:-$BATS_TEST_TMPDIR/tree}
	mkdir -p "$TREE"
	find "$BUILD" -mindepth 1 -maxdepth 1 \( -name bin -o -name 'lib*' \) \
		-exec sh -c 'cp -al "$1" "$0" 2>/dev/null || cp -af "$1" "$0"' "$TREE" {} \;
}

# break_stage NAME: in $TREE, that stage is killed halfway through its output.
break_stage() {
	local stage=$TREE/libexec/perfpipe/$1
	mv "$stage" "$stage-whole"
	cat >"$stage" <<-'END'
		#!/bin/bash
		"$0-whole" "$@" >"$0.$$"
		head -c $(($(stat -c %s "$0.$$") / 2)) "$0.$$"
		kill -KILL $$
	END
	chmod +x "$stage"
}

# stall_stage NAME: in $TREE, that stage writes its pid to the fifo ./started, and hangs.
stall_stage() {
	local stage=$TREE/libexec/perfpipe/$1
	mkfifo started
	rm "$stage"
	printf '#!/bin/sh\necho $$ >"%s/started"\nexec sleep 600\n' "$PWD" >"$stage"
	chmod +x "$stage"
}

# as_ordinary_user: a tree in $TREE and a $HOME that "${AS_USER[@]}" can use.
# shellcheck disable=SC2034 # The tests read AS_USER.
as_ordinary_user() {
	AS_USER=(env)
	export HOME="$BATS_TEST_TMPDIR/home dir"
	mkdir "$HOME"
	copy_tree "$HOME/perfpipe tree"
	[ "$(id -u)" = 0 ] || return 0
	need setpriv
	[ "$(</proc/sys/kernel/perf_event_paranoid)" -le 2 ] || skip "perf is for root only here"
	chmod a+x "$BATS_RUN_TMPDIR"
	chown 65534 "$HOME"
	AS_USER=(setpriv --reuid 65534 --regid 65534 --clear-groups)
}
