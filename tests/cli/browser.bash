# shellcheck shell=bash
# use_browser PROGRAM...: the first of them that is installed is the one that tests/browser/ drives.
use_browser() {
	need node
	BROWSER=$(command -v "$@" | sed -n 1p) || true
	[ -n "$BROWSER" ] || skip "$1 is not installed"
	export BROWSER NODE_PATH=$ROOT/build/test-tools/lib/node_modules${NODE_PATH:+:$NODE_PATH}
	node -e 'require.resolve("puppeteer-core")' 2>/dev/null || skip "puppeteer-core is not installed"
}

use_chromium() {
	use_browser chromium chromium-browser google-chrome
}

use_firefox() {
	use_browser firefox-esr firefox
}
