// The page's scripts share one scope, and say in comments what they take from each other.
"use strict";

const readonly = (names) => Object.fromEntries(names.split(" ").map((name) => [name, "readonly"]));
const errors = (names) => Object.fromEntries(names.trim().split(/\s+/).map((name) => [name, "error"]));

const BROWSER = readonly(
	"ResizeObserver TextEncoder cancelAnimationFrame devicePixelRatio document getComputedStyle " +
		"innerHeight innerWidth matchMedia performance requestAnimationFrame",
);

module.exports = [
	{ ignores: ["build/"] },
	{
		languageOptions: { sourceType: "commonjs", globals: { ...BROWSER, ...readonly("console process") } },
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
	{ files: ["lib/view/page/*.js"], languageOptions: { sourceType: "script" } },
];
