# shellcheck shell=bash
# bash completion for perfpipe. It reads each command's --help, so it is never out of date.
_perfpipe() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local perfpipe=${COMP_WORDS[0]} command=${COMP_WORDS[1]} candidates i

	COMPREPLY=()
	for ((i = 2; i < COMP_CWORD; i++)); do
		[ "${COMP_WORDS[i]}" = -- ] || continue
		if declare -F _command_offset >/dev/null; then _command_offset $((i + 1)); fi
		return
	done

	if [[ $COMP_CWORD == 1 || $command == help ]]; then
		candidates=$("$perfpipe" --help | awk '/^  [a-z]/ { print $1 }')" --help --version"
	elif [ "$command" = perf ]; then
		return
	elif [[ $current == -* ]]; then
		candidates=$("$perfpipe" "$command" --help 2>/dev/null |
			sed -nE 's/^ +(-., )?(--[a-z0-9-]+).*/\2/p')
	elif [[ $previous =~ ^--[a-z-]+$ ]]; then
		candidates=$("$perfpipe" "$command" --help 2>/dev/null |
			sed -nE "s/^ +(-., )?$previous ([a-z-]+\|[a-z|-]+).*/\2/p" | tr '|' ' ')
	fi
	mapfile -t COMPREPLY < <(compgen -W "${candidates:-}" -- "$current")
}
complete -o default -F _perfpipe perfpipe
