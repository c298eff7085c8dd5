// flame.js - uses the pages that tests/cli/flame.bats has made. All the tests share one browser.
"use strict";

for (const subject of [
	"graph",
	"own_code",
	"search",
	"address",
	"timeline",
	"functions",
	"diff",
	"phone",
]) {
	require(`./page/${subject}.js`);
}
