#include "sampler_inject/stack_tree.h"

#include <sys/auxv.h>

#include "guest/hash.h"
#include "sampler_inject/hotspot.h"

#define FIRST_SLOTS 4096

/* A frame brings at most one other definition, and a sample at most 64 kernel stacks. */
#define MAX_IDS_PER_SAMPLE (2 * (MAX_NATIVE_DEPTH + MAX_PYTHON_DEPTH) + 65 * MAX_KERNEL_DEPTH)

_Static_assert(MAX_IDS_PER_SAMPLE < STACK_TREE_MAX_IDS, "a stack must fit");
_Static_assert(sizeof(struct sample_function) + 2 * MAX_PYTHON_NAME <=
		       sizeof(((struct stack_tree *)0)->record),
	       "a function must fit");
_Static_assert(MAX_JAVA_NAME <= MAX_PYTHON_NAME, "a method must fit");

/* In a key's detail, above a Python frame's offset. */
#define KIND_SHIFT 28

static struct definition_key key_of(enum sample_kind kind, uint32_t parent, uint64_t place)
{
	return (struct definition_key){ .place = place,
					.parent = parent,
					.detail = (uint32_t)kind << KIND_SHIFT };
}

static bool is_same(const struct definition_key *a, const struct definition_key *b)
{
	return a->place == b->place && a->stamp == b->stamp && a->parent == b->parent &&
	       a->detail == b->detail;
}

/* The slot that holds @key's id, or the empty one where it belongs. */
static uint32_t *slot_for(struct stack_tree *tree, const struct definition_key *key)
{
	for (uint64_t at = XXH3_64bits(key, sizeof(*key));; at++) {
		uint32_t *slot = &tree->slots[at & tree->slot_mask];

		if (!*slot || is_same(&tree->keys[*slot], key))
			return slot;
	}
}

static void resize(struct stack_tree *tree, uint32_t slot_count)
{
	memset(tree->slots, 0, (tree->slot_mask + 1) * sizeof(tree->slots[0]));
	tree->slot_mask = slot_count - 1;
	for (uint32_t id = 1; id <= tree->last_id; id++)
		*slot_for(tree, &tree->keys[id]) = id;
}

void stack_tree_clear(struct stack_tree *tree)
{
	memset(tree->last_stack, 0, tree->deepest * sizeof(tree->last_stack[0]));
	tree->deepest = tree->last_id = 0;
	resize(tree, FIRST_SLOTS);
}

/* Writes @record, whose own bytes are @size, and gives @key the next id. */
static uint32_t define(struct stack_tree *tree, const struct definition_key *key,
		       struct sample_head *record, size_t size)
{
	memset((char *)record + size, 0, round_up_8(size) - size);
	*record = (struct sample_head){ (uint16_t)(key->detail >> KIND_SHIFT),
					(uint16_t)round_up_8(size) };
	sample_file_add(tree->file, record);
	if (tree->last_id > tree->slot_mask / 2)
		resize(tree, 2 * (tree->slot_mask + 1));
	tree->keys[++tree->last_id] = *key;
	return *slot_for(tree, key) = tree->last_id;
}

/* The id of the next node of the stack, or 0 if it is not defined. */
static uint32_t find_node(struct stack_tree *tree, const struct definition_key *key)
{
	struct known_node *known = &tree->last_stack[tree->depth];

	tree->depth += tree->depth < STACK_TREE_MAX_DEPTH - 1;
	if (tree->depth >= tree->deepest)
		tree->deepest = tree->depth + 1;
	if (!known->id || !is_same(&known->key, key))
		*known = (struct known_node){ *key, *slot_for(tree, key) };
	return known->id;
}

static uint32_t define_node(struct stack_tree *tree, const struct definition_key *key,
			    uint32_t owner, uint64_t place)
{
	struct sample_node node = { .parent = key->parent, .owner = owner, .place = place };

	return define(tree, key, &node.head, sizeof(node));
}

static uint16_t flags_of(const struct module *module)
{
	if (module_holds(module, (uintptr_t)flags_of))
		return MODULE_SAMPLER;
	if (module_holds(module, getauxval(AT_SYSINFO_EHDR)))
		return MODULE_VDSO;
	return module_holds(module, cpython_address()) ? MODULE_INTERPRETER : 0;
}

static uint32_t add_module(struct stack_tree *tree, const struct module *module)
{
	struct definition_key key = key_of(SAMPLE_MODULE, 0, module->start);
	struct sample_module *record = (void *)tree->record;
	uint32_t id = *slot_for(tree, &key);

	if (id)
		return id;
	*record = (struct sample_module){ .flags = flags_of(module) };
	if (module->build_id && module->build_id_size <= sizeof(record->build_id)) {
		record->build_id_size = (uint16_t)module->build_id_size;
		memcpy(record->build_id, module->build_id, module->build_id_size);
	}
	if (record->flags == MODULE_VDSO)
		strcpy(record->path, "[vdso]");
	else
		module_path(module, record->path);
	return define(tree, &key, &record->head, sizeof(*record) + strlen(record->path) + 1);
}

static uint32_t add_native(struct stack_tree *tree, uint32_t parent, uintptr_t ip)
{
	struct definition_key key = key_of(SAMPLE_NATIVE, parent, ip);
	uint32_t id = find_node(tree, &key);
	struct module module;

	if (id)
		return id;
	if (!modules_find(ip - 1, &module))
		return define_node(tree, &key, 0, ip);
	return define_node(tree, &key, add_module(tree, &module), ip - module.bias);
}

/* The function that tree->source names, which @place and @stamp tell from all others. */
static uint32_t add_function(struct stack_tree *tree, uint64_t place, uint64_t stamp)
{
	struct definition_key key = key_of(SAMPLE_FUNCTION, 0, place);
	struct sample_function *record = (void *)tree->record;
	uint32_t id;
	char *end;

	key.stamp = stamp;
	id = *slot_for(tree, &key);
	if (id)
		return id;
	end = stpcpy(stpcpy(tree->record + sizeof(*record), tree->source.function) + 1,
		     tree->source.file) +
	      1;
	return define(tree, &key, &record->head, (size_t)(end - tree->record));
}

static uint32_t add_python(struct stack_tree *tree, uint32_t parent, const struct python_site *site,
			   struct guard *guard)
{
	struct definition_key key = key_of(SAMPLE_PYTHON, parent, (uintptr_t)site->code);
	uint32_t id;

	key.stamp = site->stamp;
	key.detail |= site->offset & ((1u << KIND_SHIFT) - 1);
	id = find_node(tree, &key);
	if (id)
		return id;
	cpython_describe_at_signal(site, guard, &tree->source);
	return define_node(tree, &key, add_function(tree, key.place, key.stamp), tree->source.line);
}

/* An unloaded class leaves its addresses to the next, so a method is known by its name alone. */
static uint32_t add_java(struct stack_tree *tree, uint32_t parent)
{
	struct definition_key key = key_of(SAMPLE_NATIVE, parent, 0);

	key.stamp = XXH3_64bits(tree->source.function, strlen(tree->source.function));
	tree->source.file[0] = '\0';
	return find_node(tree, &key)
		       ?: define_node(tree, &key, add_function(tree, 0, key.stamp), 0);
}

static uint32_t add_plain(struct stack_tree *tree, enum sample_kind kind, uint32_t parent,
			  uint64_t place)
{
	struct definition_key key = key_of(kind, parent, place);

	return find_node(tree, &key) ?: define_node(tree, &key, 0, place);
}

/* After an unload, an address that is known may belong to another library. */
static void make_room(struct stack_tree *tree, uint64_t unloads)
{
	static const union {
		struct sample_head head;
		uint64_t padded;
	} forget = { .head = { SAMPLE_FORGET, sizeof(forget) } };

	if (tree->slot_mask && tree->unloads == unloads &&
	    tree->last_id < STACK_TREE_MAX_IDS - MAX_IDS_PER_SAMPLE)
		return;
	if (tree->last_id)
		sample_file_add(tree->file, &forget.head);
	stack_tree_clear(tree);
	tree->unloads = unloads;
}

static bool runs_in(const struct python_stack *python, size_t site, const struct trace *native,
		    size_t frame)
{
	return python->anchors[site] >= trace_sp(native, frame) &&
	       python->anchors[site] < native->cfas[frame];
}

/*
 * Counts the Python frames, from the leaf, that run in one of the native frames. The others ran on
 * a part of the stack that could not be had. If Python's outer frames are missing, so that the
 * native ones there would hide the gap, *@native_depth is cut to match.
 */
static size_t count_anchored(const struct python_stack *python, const struct trace *native,
			     size_t *native_depth)
{
	size_t site = 0, frame = 0;

	for (; frame < native->depth && !(python->truncated && site == python->depth); frame++)
		while (site < python->depth && runs_in(python, site, native, frame))
			site++;
	*native_depth = frame;
	return site;
}

uint32_t stack_tree_add(struct stack_tree *tree, const struct trace *native,
			const struct python_stack *python, struct guard *guard)
{
	size_t frame, site = python->depth, anchored = count_anchored(python, native, &frame);
	uint32_t node = 0;

	make_room(tree, native->unloads);
	tree->depth = 0;
	if (python->truncated)
		node = add_plain(tree, SAMPLE_TRUNCATED, node, 0);
	while (site > anchored)
		node = add_python(tree, node, &python->sites[--site], guard);
	if (native->truncated && !(python->truncated && anchored == python->depth))
		node = add_plain(tree, SAMPLE_TRUNCATED, node, 0);
	while (frame--) {
		node = hotspot_name_frame(native, frame, guard, tree->source.function)
			       ? add_java(tree, node)
			       : add_native(tree, node, native->ips[frame]);
		while (site && runs_in(python, site - 1, native, frame))
			node = add_python(tree, node, &python->sites[--site], guard);
	}
	return node;
}

uint32_t stack_tree_add_kernel(struct stack_tree *tree, uint32_t user_leaf,
			       const struct kernel_stack *kernel)
{
	uint32_t node = user_leaf;

	if (!kernel)
		return add_plain(tree, SAMPLE_KERNEL, node, 0);
	for (size_t i = kernel->depth; i-- > 0;)
		node = add_plain(tree, SAMPLE_KERNEL, node, kernel->ips[i] + !i);
	return node;
}
