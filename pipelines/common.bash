# shellcheck shell=bash
# What the pipelines that are perfpipe commands share. Each sets $tool and $help first.
: "${tool:?}" "${help:?}"
set -uo pipefail
shopt -s nullglob

# The stages come from the same tree as the pipeline, whatever is on PATH.
stages=$(cd -- "${BASH_SOURCE[0]%/*}" && pwd)
perfpipe() {
	"$stages/$1" "${@:2}"
}

# Control bytes in a file's name must not reach the terminal.
say() {
	printf '%s: %s\n' "$tool" "${*//[[:cntrl:]]/?}" >&2
}

die() {
	say "$@"
	exit 1
}

usage() {
	say "$* (see \`perfpipe $tool --help\`)"
	exit 2
}

# parse_options LETTERS NAMES ARGUMENT...: puts the arguments in $words as getopt(1) orders them,
# and answers --help and --version.
parse_options() {
	local parsed word
	parsed=$(getopt -n "$tool" -o "h$1" -l "help,version,strict,$2" -- "${@:3}" 2>&1) || {
		parsed=${parsed%%$'\n'*}
		usage "${parsed#"$tool: "}"
	}
	eval "words=($parsed)"
	# shellcheck disable=SC2154 # The eval sets it.
	for word in "${words[@]}"; do
		case $word in
		-h | --help) printf '%s\n\nThe manual: man perfpipe-%s\n' "$help" "$tool" && exit ;;
		--version) perfpipe expand --version | sed "s/expand/$tool/" && exit ;;
		--) return ;;
		esac
	done
}

# make_scratch PARENT: a private directory in $work. However the pipeline ends, its background jobs
# are stopped and the directory is removed.
make_scratch() {
	work=$(mktemp -d -- "$1/.$tool.XXXXXX") || die "cannot write in $1"
	trap 'jobs -p | xargs -r kill 2>/dev/null; rm -rf -- "$work"' EXIT
}

# how_it_ended STATUS
how_it_ended() {
	if [ "$1" -gt 128 ]; then
		echo "was killed by SIG$(kill -l "$1")"
	else
		echo "failed with status $1"
	fi
}

# segment FIELD...: one record as a stream, to go after whatever a stage left behind.
segment() {
	local fields=("${@//\\/\\\\}") IFS=$'\t'
	fields=("${fields[@]//[[:cntrl:]]/?}")
	printf '\n#perfpipe 1\n%s\n#end\n' "${fields[*]}"
}

# lose WHAT REASON
lose() {
	say "lost $1: $2"
	segment lost - - "$tool" - "$2" "$1"
}

note() {
	say "$1"
	segment note "$tool" "$1"
}

# has KIND FILE: whether a stream has a record of that kind.
has() {
	grep -aq "^$1"$'\t' -- "$2"
}
