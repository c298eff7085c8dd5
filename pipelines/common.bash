# shellcheck shell=bash
# What the pipelines that are perfpipe commands share. Each sets $tool and $help first.
: "${tool:?}" "${help:?}"
# An exported SHELLOPTS may have set these, and a BASH_ENV could write into a stage's stream.
set +o errexit +o noclobber +o noglob
unset BASH_ENV
set -uo pipefail
shopt -s nullglob

# The stages come from the same tree as the pipeline, whatever is on PATH.
stages=$(CDPATH='' cd -- "${BASH_SOURCE[0]%/*}" && pwd)

# perfpipe STAGE ARGUMENT...: as a job, so that it is stopped with the pipeline. Of a stage that was
# killed, the caller says more than bash would.
perfpipe() {
	"$stages/$1" "${@:2}" <&0 &
	wait $! 2>/dev/null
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
		-h | --help) exec printf '%s\n\nThe manual: man perfpipe-%s\n' "$help" "$tool" ;;
		--version) exec echo "$(perfpipe expand --version | sed "s/expand/$tool/")" ;;
		--) return ;;
		esac
	done
}

# check_reader VALUE: of --reader.
check_reader() {
	[[ $1 =~ ^(auto|read|perf)$ ]] || usage "--reader: expected auto|read|perf, not '$1'"
}

stop_jobs() {
	local job
	for job in $(jobs -p); do kill "$job"; done
	wait
} 2>/dev/null

# make_scratch PARENT: a private directory in $work. However the pipeline ends, its jobs are stopped
# and the directory is removed.
make_scratch() {
	[[ $1 == /* ]] || set -- "$PWD/$1"
	work=$(mktemp -d -- "$1/.$tool.XXXXXX" 2>/dev/null) || return
	trap 'stop_jobs; rm -rf -- "$work"' EXIT
}

# render PROFILE STAGE > FILE. Losses are not repeated, but an event that is left out is named.
render() {
	local status=0
	PERFPIPE_QUIET=lost,note perfpipe "$2" "$1" 2>"$work/render.log" || status=$?
	grep -av "^$2: .*the input has no samples" "$work/render.log" >&2
	return $status
}

# how_it_ended STATUS
how_it_ended() {
	if [ "$1" -gt 128 ]; then
		echo "was killed by SIG$(kill -l "$1")"
	else
		echo "failed with status $1"
	fi
}

# has KIND FILE: whether a stream has a record of that kind.
has() {
	grep -aq "^$1"$'\t' -- "$2"
}
