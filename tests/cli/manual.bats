#!/usr/bin/env bats
# Every command is documented and completes, and every example in the manual runs.
load helpers

commands() {
	perfpipe --help | awk '/^  [a-z]/ { print $1 }'
}

@test "--help lists every command there is" {
	same "$(commands | sort)" "$(find "$BUILD/libexec/perfpipe" -type f -executable -printf '%f\n' |
		grep -vx -e gather.sh -e perf-pinned -e stackcollapse-perf | sort)"
}

@test "every command's --help opens with an example, and it has --version" {
	for command in $(commands); do
		contains "$(perfpipe "$command" --help | sed -n 1p)" "Example: "
		[ "$command" = perf ] || same "$(perfpipe "$command" --version)" \
			"perfpipe $command $(perfpipe --version | cut -d ' ' -f 2)"
	done
}

@test "bad usage is exit 2" {
	for command in $(commands | grep -vx perf); do
		run -2 perfpipe "$command" --no-such-option
		contains "$output" no-such-option
	done
	run -2 perfpipe no-such-command
	run -2 perfpipe ../perfpipe/fold
	run -2 perfpipe
}

@test "every option is in its command's manual page" {
	local missing=
	for command in $(commands | grep -vx -e perf -e run); do
		for option in $(perfpipe "$command" --help | sed -nE 's/^ +(-., )?(--[a-z0-9-]+).*/\2/p'); do
			[[ $option =~ ^--(help|version|strict)$ ]] ||
				grep -qE -- "$option([^a-z-]|$)" "$ROOT/docs/commands/$command.md" ||
				missing+=" $command:$option"
		done
	done
	same "$missing" ""
}

@test "every command has a manual page that man can show" {
	need lowdown man
	for command in $(commands); do
		contains "$(MANPATH=$BUILD/share/man man "perfpipe-$command")" EXAMPLES
	done
}

@test "every page that the manual refers to exists, and no Markdown is left in it" {
	need lowdown man
	for page in "$BUILD"/share/man/man*/*; do MANWIDTH=1000 man -l "$page"; done >manual
	grep -oE 'perfpipe[a-z-]*\([0-9]\)' manual | sort -u | MANPATH=$BUILD/share/man xargs man -w
	contains "$(<manual)" "perfpipe-symbols(7)"
	same "$(grep -E '\.md>|\\\||\*\*' manual)" ""
}

@test "the documents' links lead somewhere" {
	cd "$ROOT"
	local broken=
	while IFS=: read -r file link; do
		link=${link#](} link=${link%%[#)]*}
		[[ $link == http* || -e $(dirname "$file")/$link ]] || broken+=" $file:$link"
	done < <(grep -roE --include='*.md' '\]\([^)]*\)' README.md docs)
	same "$broken" ""
}

@test "every example in the manual runs" {
	need_perf
	mkdir start && cd start
	cp -r "$DATA"/examples/* .
	cp "$PROGRAMS/split" app
	perfpipe run -o out -- ./app
	cp out/{perf.data,profile.pp,profile.folded} .
	cp profile.pp before.pp && cp profile.pp after.pp
	perfpipe perf script -i perf.data >perf.txt
	cd ..

	local failed=
	for page in "$ROOT"/docs/commands/*.md; do
		name=$(basename "$page" .md)
		awk '/^## / { inside = $2 == "EXAMPLES" } /^```/ { code = $0 == "```sh"; next } inside && code' \
			"$page" >"$name.sh"
		cp -a start "$name"
		[ -s "$name.sh" ] && (cd "$name" && bash -euo pipefail "../$name.sh" >/dev/null) ||
			failed+=" $name"
	done
	same "$failed" ""
}

complete_bash() {
	bash -c '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _perfpipe; echo "${COMPREPLY[*]}"' \
		"$BUILD/share/bash-completion/completions/perfpipe" perfpipe "$@"
}

@test "bash completes commands, options and choices" {
	same "$(complete_bash re)" "report reprocess read refine"
	same "$(complete_bash fold --ra)" --raw
	same "$(complete_bash run --mode '')" "auto cpu gpu both"
	same "$(complete_bash report --reader p)" perf
	same "$(complete_bash run -- ls --)" ""
}

# What a real zsh makes of a line after Tab.
complete_zsh() {
	zsh -f -s "$BUILD/share/zsh/site-functions" "$1" <<-'END' | tr -d '\r' | sed -n 's/.*<<\(.*\)>>.*/\1/p' | tail -n 1
		zmodload zsh/zpty
		zpty shell zsh -f -i
		zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -u -D; bindkey -e"
		zpty -w shell 'show() { print -r "<""<$BUFFER>"">" }; zle -N show; bindkey "^B" show'
		zpty -w shell 'print "rea""dy"'
		zpty -r shell reply '*ready*'
		zpty -w -n shell "$2"$'\t\C-b'
		zpty -r shell reply '*<<*>>*'
		print -r -- $reply
	END
}

@test "zsh completes commands, options and choices" {
	need zsh
	same "$(complete_zsh 'perfpipe corr')" "perfpipe correlate "
	same "$(complete_zsh 'perfpipe fold --ra')" "perfpipe fold --raw "
	same "$(complete_zsh 'perfpipe export --to pp')" "perfpipe export --to pprof "
}
