# shellcheck shell=bash
# What the tests of flame, top, diff and export share.
export TRAIN=$DATA/views/train.pp

need_browser() {
	need node
	CHROMIUM=$(command -v chromium || command -v chromium-browser || command -v google-chrome) ||
		skip "Chromium is not installed"
	export CHROMIUM NODE_PATH=$ROOT/build/test-tools/lib/node_modules${NODE_PATH:+:$NODE_PATH}
	node -e 'require.resolve("playwright-core")' 2>/dev/null || skip "playwright-core is not installed"
}

# A stream with markup, quotes, terminal controls and bytes that are not UTF-8 wherever text goes.
odd_names() {
	local name='</script><img src=x onerror=alert(1)>"&amp]]><!--\\ \x1b[2J\xff\xc2\x9b\xef\xbf\xbf\x00\n\té'
	stream "host=$name"$'\t'"rank=$name" <<-EOF
		event | 1 | $name | $name
		event | 2 | gpu | ns
		dso | 1 | $name
		frame | 1 | - | - | - | $name
		frame | 2 | g | 1 | 10 | $name | - | $name | 3
		stack | 1 | 1,2
		label | 1 | container | $name
		sample | 1.0 | 1 | 1 | - | 1 | 1 | 5 | 1 | $name
		sample | 1.0 | 1 | 1 | - | 2 | 1 | 5 | 1 | $name | 0 | 7 | 0.9
		range | 1.0 | 2.0 | 1 | 1 | $name
		counter | 1.0 | $name | $name | 1 | $name
		lost | - | - | $name | 3 | $name | $name
		note | $name | $name
	EOF
}

# is_plain_text FILE: it is UTF-8 with no control characters but tabs and newlines.
is_plain_text() {
	iconv -f utf-8 -t utf-8 "$1" >/dev/null && ! grep -aP '[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]' "$1"
}

# squeezed < TABLE: with single spaces.
squeezed() {
	sed -E 's/^ +//; s/ +/ /g'
}
