// As `truth shares MS`. Its clock is the main thread's, as the compiler has threads of its own.
"use strict";
const fs = require("node:fs");

function threadNs() {
	return Number(fs.readFileSync("/proc/thread-self/schedstat", "latin1").split(" ")[0]);
}

function spend(ns) {
	const startNs = threadNs();
	let sink = 0;
	while (threadNs() - startNs < ns) for (let i = 0; i < 1e6; i++) sink = (sink * 31 + i) | 0;
	return threadNs() - startNs + (sink & 1);
}

function first(ns) {
	return spend(ns * 0.7);
}

function second(ns) {
	return spend(ns * 0.3);
}

console.log("first %d\nsecond %d", first(process.argv[2] * 1e6), second(process.argv[2] * 1e6));
const usage = process.cpuUsage();
console.log("total %d", (usage.user + usage.system) * 1000);
