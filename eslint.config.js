// The page's scripts are joined into one module, and say in comments what they take from each other.
"use strict";

const words = (text) => text.trim().split(/\s+/);
const readonly = (names) => Object.fromEntries(words(names).map((name) => [name, "readonly"]));
const errors = (names) => Object.fromEntries(words(names).map((name) => [name, "error"]));

const GLOBALS = readonly(`
	AbortController DecompressionStream Option PointerEvent ResizeObserver Response TextEncoder
	URLSearchParams addEventListener atob cancelAnimationFrame console devicePixelRatio document
	getComputedStyle getSelection history innerHeight innerWidth location matchMedia
	performance process requestAnimationFrame scrollBy
`);

module.exports = [
	{ ignores: ["build/"] },
	{
		languageOptions: { sourceType: "commonjs", globals: GLOBALS },
		rules: {
			...errors(`
				array-callback-return eqeqeq no-dupe-class-members no-dupe-keys no-eval no-fallthrough
				no-implied-eval no-new-func no-redeclare no-shadow no-undef no-unreachable
				no-unused-private-class-members no-unused-vars no-var prefer-const semi
			`),
			"max-len": ["error", { code: 110, tabWidth: 4 }],
			// A profile's names must stay text.
			"no-restricted-properties": [
				"error",
				...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property })),
			],
		},
	},
	{
		files: ["lib/view/page/script/*.js"],
		languageOptions: { sourceType: "script", globals: { process: "off" } },
	},
	// It awaits, which only a module can.
	{ files: ["lib/view/page/script/embedded.js"], languageOptions: { sourceType: "module" } },
];
