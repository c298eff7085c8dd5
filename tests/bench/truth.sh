#!/bin/bash
# Default recordings of programs that know their own time, beside `perf record` and `perf report`.
# Each figure is a percentage: see truth_compare. As root, it is repeated as an ordinary user.
# MS is the CPU time of each, ROWS a pattern for their names, and ONLY "root" or "user".
# shellcheck source=helpers.bash
. "${BASH_SOURCE[0]%/*}/helpers.bash"
# shellcheck source=../truth/truth.bash
. "$ROOT/tests/truth/truth.bash"

MS=${MS:-2000}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -a "$BUILD"/{bin,lib,libexec} "$work"
cd "$work"
PATH=$work/bin:$PATH
truth_build c c-O0 static c++ rust go java python node
chmod -R a+rX . && chmod a+w .

ours() {
	"${user[@]}" perfpipe perfrec -o out "$@" 2>/dev/null | cat >truth
	perfpipe fold out 2>/dev/null | truth_compare truth
}

# perfs CALL-GRAPH ARGUMENT...
# The "Children" column, written as stacks of one frame whose weights add up to perf's total.
perfs() {
	local options=(-q -N --no-bpf-event -e cpu-clock --call-graph "$1" -o out)
	[ ${#user[@]} = 0 ] || options+=(--user-callchains)
	"${user[@]}" perfpipe perf record "${options[@]}" "${@:2}" 2>/dev/null | cat >truth
	perfpipe perf report -f -i out --stdio --no-inline --children -g none --sort symbol 2>/dev/null |
		awk '/^# Event count/ { all = $NF }
			!/^#/ && $4 ~ /^((main|truth)[.:]+)?(first|second)($|[(:])/ {
				part = all * $1 / 100
				named += part
				print "app;" ($4 ~ /first/ ? "first" : "second"), part
			}
			END { print "app;other", all - named + 1 }' | truth_compare truth | cut -d' ' -f1,4
}

# row NAME COMMAND...
row() {
	local ours fp dwarf
	[[ $1 =~ ${ROWS:-.} ]] || return 0
	read -ra ours < <(ours "${@:2}") && rm -rf out
	read -ra fp < <(perfs fp "${@:2}") && rm -rf out
	read -ra dwarf < <(perfs dwarf -F 999 "${@:2}") && rm -rf out
	printf '%-28s %6.1f %9.1f %9.1f %6.0f %8.1f %6.0f %11.1f %6.0f\n' "$1" "${ours[@]}" "${fp[@]}" \
		"${dwarf[@]}"
}

table() {
	printf '\n%-28s %6s %9s %9s %6s %8s %6s %11s %6s\n' "$1" error truncated unsampled total \
		"fp error" total "dwarf error" total
	row "C, -O2" ./c shares "$MS"
	row "C, -O0, in qsort" ./c-O0 library "$MS"
	row "C, static, behind sh -c" sh -c "./static shares $MS; :"
	row "C++" ./c++ "$MS"
	row "Rust" ./rust "$MS"
	row "Go, behind sh -c" sh -c "./go $MS; :"
	row "Python" /usr/bin/python3 truth.py "$MS"
	row "Node" node truth.js "$MS"
	row "Java" java Truth "$MS"
	row "200 frames deep" ./c-O0 deep "$MS"
	row "200 frames deep, static" ./static deep "$MS"
	row "Alternate signal stack" ./c-O0 altstack "$MS"
	row "Threads of 300 us" ./c-O0 threads "$MS"
	row "Processes of 300 us" ./c-O0 processes "$MS"
	row "Half in the kernel, static" ./static kernel "$MS"
	row "A daemon" ./c-O0 daemon "$MS"
	row "A loop of 999 Hz, -F 999" -F 999 ./c-O0 loop "$MS" 999
	row "The same, static" -F 999 ./static loop "$MS" 999
}

user=()
[ "${ONLY:-}" = user ] || table "As $(id -un)"
if [[ $(id -u) = 0 && ${ONLY:-} != root ]]; then
	user=(setpriv --reuid 65534 --regid 65534 --clear-groups)
	table "As an ordinary user"
fi
