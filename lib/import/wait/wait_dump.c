#include "import/wait/wait_dump.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/listing.h"
#include "base/map.h"
#include "base/number.h"
#include "import/guest/plumbing.h"
#include "import/guest/qualify.h"
#include "recording/recording.h"
#include "stream/reader.h"
#include "stream/wait_reason.h"

struct frame_list {
	frame_id *items;
	size_t len;
	size_t cap;
};

struct wait_namer {
	struct sink sink;
	struct sink *out;
	const struct wait_dump_options *options;
	struct binaries *binaries;
	VEC(struct binary *) by_dso;
	VEC(stack_id) by_frame; /* one more than the stack of the frames that it stands for */
	struct map by_version;	/* the same, by frame and version, where a JIT reused an address */
	VEC(stack_id) by_stack; /* of those with no such frame */
	bool has_version;	/* a frame of the stack at hand */
	struct frame_list frames;
	struct qualifier qualifier;
};

static void wait_namer_fini(struct wait_namer *namer)
{
	binaries_free(namer->binaries);
	vec_fini(&namer->by_dso);
	vec_fini(&namer->by_frame);
	map_fini(&namer->by_version);
	vec_fini(&namer->by_stack);
	vec_fini(&namer->frames);
	qualifier_fini(&namer->qualifier);
}

static struct slice path_of(const struct catalog *cat, const struct frame *frame)
{
	return catalog_name(cat, catalog_dso(cat, frame->dso)->path);
}

static struct binary *binary_of(struct wait_namer *namer, const struct frame *frame)
{
	const struct catalog *cat = namer->sink.cat;
	struct binary **binary = vec_at(&namer->by_dso, frame->dso);

	if (*binary)
		return *binary;

	struct slice hex = catalog_name(cat, catalog_dso(cat, frame->dso)->build_id);
	char bytes[BUILD_ID_MAX];
	struct binary_id id = { BINARY_ELF, path_of(cat, frame), .build_id.ptr = bytes };

	for (uint64_t byte; id.build_id.len < sizeof(bytes) && hex.len >= 2 &&
			    number_parse_hex(slice_head(hex, 2), &byte);
	     hex = slice_skip(hex, 2))
		bytes[id.build_id.len++] = (char)byte;
	if (frame->flags & FRAME_JIT)
		id.kind = BINARY_JIT;
	else if (slice_equal(id.path, SLICE("[vdso]")))
		id.kind = BINARY_VDSO;
	return *binary = binaries_add(namer->binaries, &id);
}

static stack_id name_frame(struct wait_namer *namer, frame_id id, uint32_t version)
{
	struct catalog *cat = namer->sink.cat;
	struct frame frame = *catalog_frame(cat, id);
	frame_id frames[BINARY_MAX_FRAMES];
	size_t kept = 0;

	if (frame.flags & FRAME_PYTHON) {
		frame.symbol = qualifier_name(&namer->qualifier, cat, &frame);
		id = catalog_add_frame(cat, &frame);
	}
	if (frame.symbol || !frame.dso)
		return catalog_add_stack(cat, &id, 1);
	if (slice_starts_with(slice_basename(path_of(cat, &frame)), SLICE("libperfpipe_")))
		return 0;

	size_t count = binary_frames(binary_of(namer, &frame),
				     (struct place){ .address = frame.address, .version = version },
				     cat, frames);

	for (size_t i = 0; i < count; i++)
		if (namer->options->show_plumbing || plumbing_keeps(cat, &frames[i]))
			frames[kept++] = frames[i];
	return catalog_add_stack(cat, frames, kept);
}

/* The code on a thread's stack stays in place until its wait ends, which is at @time_ns. */
static struct stack frames_at(struct wait_namer *namer, frame_id id, int64_t time_ns)
{
	const struct frame *frame = catalog_frame(namer->sink.cat, id);
	uint32_t version =
		frame->flags & FRAME_JIT && frame->dso && !frame->symbol
			? binary_version(binary_of(namer, frame), frame->address, time_ns)
			: 0;

	if (version) {
		uint64_t *known = map_put(&namer->by_version, map_key(id, version));

		*known = *known ?: name_frame(namer, id, version) + 1;
		namer->has_version = true;
		return catalog_stack(namer->sink.cat, (stack_id)(*known - 1));
	}
	if (!*vec_at(&namer->by_frame, id))
		namer->by_frame.items[id] = name_frame(namer, id, 0) + 1;
	return catalog_stack(namer->sink.cat, namer->by_frame.items[id] - 1);
}

/* A Python frame comes right after the native frame that runs it. */
static dso_id find_interpreter(const struct catalog *cat, struct stack stack)
{
	for (size_t i = stack.depth; i-- > 1;) {
		const struct frame *caller = catalog_frame(cat, stack.frames[i - 1]);

		if (catalog_frame(cat, stack.frames[i])->flags & FRAME_PYTHON && caller->dso)
			return caller->dso;
	}
	return 0;
}

/*
 * Programs that have a scheduler of their own make one kind of system call for every kind of wait.
 * Then a caller says what it is for.
 */
static const char *reason_given_by(const struct catalog *cat, struct stack named)
{
	static const struct {
		const char *function, *reason;
	} callers[] = {
		{ "take_gil", WAIT_GIL },   /* of a subinterpreter, whose GIL is on the heap */
		{ "ProcSleep", WAIT_LOCK }, /* PostgreSQL */
		{ "pg_sleep", WAIT_SLEEP },	  { "JVM_Sleep", WAIT_SLEEP },
		{ "JVM_SleepNanos", WAIT_SLEEP }, { "rb_f_sleep", WAIT_SLEEP },
	};

	for (size_t i = 0; i < named.depth; i++) {
		const char *name =
			catalog_name(cat, catalog_frame(cat, named.frames[i])->symbol).ptr;

		for (size_t j = 0; j < ARRAY_LEN(callers); j++)
			if (!strcmp(name, callers[j].function))
				return callers[j].reason;
	}
	return NULL;
}

/* Whether the CUDA driver called the C library's function that waits. */
static bool is_in_cuda(const struct catalog *cat, struct stack stack)
{
	for (size_t i = stack.depth; i-- > 0;) {
		struct slice name =
			slice_basename(path_of(cat, catalog_frame(cat, stack.frames[i])));

		if (name.len && !slice_starts_with(name, SLICE("libc.")) &&
		    !slice_starts_with(name, SLICE("libpthread")) &&
		    !slice_starts_with(name, SLICE("libperfpipe_")))
			return slice_starts_with(name, SLICE("libcuda."));
	}
	return false;
}

static void refine_reason(struct wait_namer *namer, const char *reason)
{
	struct catalog *cat = namer->sink.cat;
	frame_id *leaf = &namer->frames.items[namer->frames.len - 1];
	const char *by_call = catalog_name(cat, catalog_frame(cat, *leaf)->symbol).ptr;

	if (!strcmp(by_call, WAIT_LOCK) || !strcmp(by_call, WAIT_POLL) ||
	    !strcmp(by_call, WAIT_PIPE))
		*leaf = catalog_add_symbol(cat, slice_of(reason), FRAME_MARKER);
}

static stack_id name_stack(struct wait_namer *namer, stack_id id, int64_t time_ns)
{
	struct catalog *cat = namer->sink.cat;
	struct stack stack = catalog_stack(cat, id);
	dso_id hidden = namer->options->show_interpreter ? 0 : find_interpreter(cat, stack);
	const char *reason = is_in_cuda(cat, stack) ? WAIT_GPU : NULL;

	namer->frames.len = 0;
	namer->has_version = false;
	for (size_t i = 0; i < stack.depth; i++) {
		struct stack named = frames_at(namer, stack.frames[i], time_ns);

		reason = reason_given_by(cat, named) ?: reason;
		if (hidden && catalog_frame(cat, stack.frames[i])->dso == hidden)
			continue;
		for (size_t j = 0; j < named.depth && namer->frames.len < STACK_MAX_DEPTH; j++)
			vec_push(&namer->frames, named.frames[j]);
	}
	if (reason && namer->frames.len)
		refine_reason(namer, reason);
	return catalog_add_stack(cat, namer->frames.items, namer->frames.len);
}

static void put_record(struct sink *sink, const struct record *rec)
{
	struct wait_namer *namer = CONTAINER_OF(sink, struct wait_namer, sink);
	struct record named = *rec;

	if (rec->kind == RECORD_SAMPLE) {
		stack_id *known = vec_at(&namer->by_stack, rec->sample.stack);

		named.sample.stack =
			*known ?: name_stack(namer, rec->sample.stack, rec->sample.time_ns);
		if (!*known && !namer->has_version)
			*known = named.sample.stack;
	}
	sink_put(namer->out, &named);
}

static struct wait_namer namer_for(const struct wait_dump_options *options,
				   const struct binary_search *search, struct sink *out)
{
	return (struct wait_namer){ .sink = { out->cat, put_record },
				    .out = out,
				    .options = options,
				    .binaries = binaries_new(search) };
}

static bool is_being_written(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
}

static bool dump_file(struct wait_namer *namer, const char *path, struct error *err)
{
	unsigned flags = is_being_written(path) ? READER_IGNORE_LOSS : 0;
	AUTO(input) *in = input_open(path, err);

	return in && reader_read(in, &namer->sink, flags, err);
}

static bool dump_folder(struct wait_namer *namer, const char *folder, struct error *err)
{
	SCOPED(listing) names = { 0 };

	if (!listing_init(&names, folder, err))
		return false;
	vec_for_each(&names, name) {
		AUTO_FREE char *path = xasprintf("%s/%s", folder, *name);
		struct error failure;

		/* People compress old recordings in place. */
		if (strstr(*name, ".pp") && !dump_file(namer, path, &failure))
			sink_lose(namer->out, UNKNOWN, "waiting time", "%s", failure.message);
	}
	return true;
}

/* The wait/ folder that @path is, has or is in. */
static char *find_folder(const char *path)
{
	AUTO_FREE char *inside = xasprintf("%s/" RECORDING_WAIT, path);
	AUTO_FREE char *copy = xstrdup(path);

	if (file_is_directory(inside))
		return TAKE(inside);
	return xstrdup(file_is_directory(path) ? path : dirname(copy));
}

bool wait_dump_path(const char *path, const struct wait_dump_options *options,
		    const struct binary_search *search, struct sink *sink, struct error *err)
{
	AUTO_FREE char *folder = find_folder(path);
	AUTO_FREE char *dir = xasprintf("%s/..", folder);
	AUTO_FREE char *symbols = strcmp(path, "-") ? recording_symbols_dir(dir) : NULL;
	struct binary_search where = *search;

	if (file_is_directory(path) && recording_classify(folder) == RECORDING_KIND_DIRECTORY)
		return error_set(err,
				 "%s has no waits: perfrec records them for a command or -p, "
				 "unless given --no-wait",
				 path);
	if (symbols && !where.saved_dir) {
		where.saved_dir = symbols;
		where.is_foreign = recording_has(dir, RECORDING_PACK_MARK);
	}

	SCOPED(wait_namer) namer = namer_for(options, &where, sink);

	if (file_is_directory(path) ? !dump_folder(&namer, folder, err)
				    : !dump_file(&namer, path, err))
		return false;
	binaries_report(namer.binaries, sink);
	return true;
}

bool wait_save_binaries(const char *wait_dir, const struct binary_search *search,
			const char *to_dir, struct error *err)
{
	const struct wait_dump_options options = { 0 };
	AUTO(catalog) *cat = catalog_new();
	struct sink sink = null_sink(cat);
	SCOPED(wait_namer) namer = namer_for(&options, search, &sink);

	return dump_folder(&namer, wait_dir, err) && binaries_save(namer.binaries, to_dir, err);
}
