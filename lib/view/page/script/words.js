// words.js - what each event and each marker frame means, for someone who has not read the manual.
/* exported eventMeaning, markerMeaning */

const MEANINGS_BY_EVENT = new Map([
	["wall", "Time on the clock: what each thread ran and what it waited for, together."],
	["gpu-memory", "Memory that was in use when the GPU's use peaked, on the code that allocated it."],
	["gpu-alloc", "Every allocation of GPU memory, on the code that made it, freed since or not."],
	[
		"gpu-oom",
		"Allocations that failed because the GPU was out of memory, on the code that made them.",
	],
	["gpu-oom-held", "Memory that was in use when the GPU ran out, on the code that had allocated it."],
]);

const MEANINGS_BY_KIND = new Map([
	["cpu", "Time that threads spent running on a CPU. Waiting is not in it."],
	[
		"wait",
		"Time that threads were not running, on the code where they stopped. " +
			"The last frame says what they waited for.",
	],
	["gpu", "Time that kernels and copies ran on the GPU, under the code that launched them."],
	[
		"gpu-idle",
		"Time that the GPU had nothing to run. The stacks are what the CPU was doing " +
			"meanwhile: make those quicker, or overlap them with GPU work.",
	],
	[
		"gpu-wait",
		"Time that threads were blocked until the GPU caught up, on the code that " + "had to wait.",
	],
	["memory", "Bytes, on the code that they were counted for."],
	["energy", "Measured energy, shared among the code that was running when it was used."],
]);

function eventMeaning({ event, kind, unit }) {
	if (!event || event === "samples") return "How many samples had each stack.";
	if (event === "weight") return "The weight of each stack. The input does not say what it measures.";
	if (kind === "cpu" && unit !== "ns") {
		return `Where threads were running on a CPU, measured in ${event}. Waiting is not in it.`;
	}
	return (
		MEANINGS_BY_EVENT.get(event) ??
		MEANINGS_BY_KIND.get(kind) ??
		`How often the event ${event} happened under each stack.`
	);
}

const MARKER_MEANINGS = new Map([
	[
		"[autograd backward]",
		"Above this is the forward operation, and below it the backward work that " +
			"autograd did for it.",
	],
	[
		"[captured]",
		"Above this is the code that replayed a CUDA graph, and below it the code that " +
			"captured this work into the graph.",
	],
	["[truncated]", "The callers of these stacks could not be had."],
	["[unsampled]", "Time that was measured, but whose stack no sample saw."],
	[
		"[unsampled kernel time]",
		"Time that the Linux kernel charged to this process, where it could " + "not be sampled.",
	],
	["[unattributed]", "This was measured, but what caused it was not recorded."],
	["[idle]", "Nothing that was recorded was running."],
	["[waiting for this launch]", "The GPU was idle until the code above launched its next work."],
	[
		"[page migration]",
		"Managed memory that was moved between the CPU and the GPU when it was touched.",
	],
	["[no runtime stack]", "The runtime's profiler saw no frames of the script at this time."],
	["[no Python frame]", "No Python code was running in this thread."],
	["[no Ruby frame]", "No Ruby code was running in this thread."],
	["[kernel]", "Time in the Linux kernel, whose functions could not be sampled."],
	["[sleep]", "The thread asked to sleep."],
	["[lock]", "Waiting for a lock, a condition variable, a semaphore or another thread's end."],
	["[GIL]", "Waiting for another thread to release Python's global interpreter lock."],
	["[disk]", "Waiting for a file to be read or written."],
	["[network]", "Waiting on a socket."],
	["[pipe]", "Waiting for the other end of a pipe."],
	["[terminal]", "Waiting on the terminal."],
	["[child]", "Waiting for a child process to end."],
	["[GPU]", "Waiting for the GPU or its driver."],
	["[runnable]", "The thread could have run, but no CPU was free."],
	["[poll]", "Waiting for one of some file descriptors to be ready."],
	["[signal]", "Waiting for a signal."],
	["[page fault]", "Waiting for a page of memory to be read in."],
	["[stopped]", "Stopped by a signal or a debugger."],
	["[other wait]", "Waiting, for a reason that is not known."],
	["[unknown]", "Code whose name and binary are not known."],
]);

function markerMeaning(name) {
	return MARKER_MEANINGS.get(name);
}
