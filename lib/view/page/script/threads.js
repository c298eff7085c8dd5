// threads.js - ranks, processes, threads and GPU streams: their names, and which a filter lets through.
/* exported processes, ranks, threadFilter, tracks */
/* global Digits, profile */

const hasHosts = new Set(profile.threads.map(({ host }) => host).filter(Boolean)).size > 1;
const ranks = [...new Set(profile.threads.map(({ rank }) => rank))]
	.filter(Boolean)
	.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
const processes = new Map();
const tracks = new Map(); // a row of the timeline: a thread, or a GPU stream of a process

function words(...parts) {
	return parts.filter((part) => part || part === 0).join(" ");
}

function processOf({ host, rank, pid, tid, comm, command, many }) {
	const id = `${pid ?? "-"}${hasHosts ? `@${host ?? ""}` : ""}${ranks.length > 1 ? `r${rank ?? ""}` : ""}`;
	const place = words(ranks.length > 1 && rank && `rank ${rank}`, hasHosts && host && `on ${host}`);
	const process = processes.get(id) ?? { id, place, isKnown: pid !== undefined || many };

	// After an exec, the later name is the one that the user knows.
	if (!process.name || tid === pid) {
		process.name = words(pid === undefined ? "other processes" : (command ?? comm), pid, place);
	}
	return processes.set(id, process).get(id);
}

function trackOf(process, rank, number, name) {
	const id = `${process.id}/${number}`;
	const track = tracks.get(id) ?? { id, process, rank, activities: [], running: 0 };

	track.name = words(name, process.place);
	return tracks.set(id, track).get(id);
}

function placeThread(thread) {
	const { rank, pid, tid, comm, device, stream, many } = thread;

	thread.process = processOf(thread);
	thread.track = trackOf(
		thread.process,
		rank,
		tid ?? comm,
		many ? `other ${comm}` : words(comm, tid),
	);
	thread.trackName = thread.track.name ||= "all threads";
	thread.track.isKnown = tid !== undefined || many;
	thread.track.isMain = pid === undefined || tid === pid;
	if (device === undefined && stream === undefined) return;

	const name = words("GPU", device, stream !== undefined && `stream ${stream}`);

	thread.gpuTrack = trackOf(thread.process, rank, `gpu${device}.${stream}`, name);
	thread.gpuTrack.isGpu = true;
}

function addActivity({ thread, kind, isTime, cells }) {
	const { track, trackName, gpuTrack } = profile.threads[thread];
	const owner = kind === "gpu" ? gpuTrack : track;
	const digits = new Digits(cells);
	const activity = { kind, isTime, slices: [], weights: [] };

	for (let slice = 0; owner && !digits.done;) {
		activity.slices.push((slice += digits.next()));
		activity.weights.push(digits.next());
		if (kind === "cpu" || kind === "gpu" || kind === "other")
			owner.running += activity.weights.at(-1);
	}
	// The stream need not be in order of time, and a thread is known by its last name.
	if (owner === track && activity.slices.at(-1) > (track.namedAt ?? -1)) {
		track.namedAt = activity.slices.at(-1);
		track.name = trackName;
	}
	owner?.activities.push(activity);
	if (owner?.isGpu) owner.isKnown = true;
}

// For each of profile.threads, whether the state's filters let it through.
function threadFilter({ rank, process, thread }) {
	return profile.threads.map(
		(each) =>
			(!rank || each.rank === rank) &&
			(!process || each.process.id === process) &&
			(!thread || each.track.id === thread || each.gpuTrack?.id === thread),
	);
}

profile.threads.forEach(placeThread);
profile.activities.forEach(addActivity);
