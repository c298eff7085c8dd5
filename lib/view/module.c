#include "view/module.h"

#include <ctype.h>

/* What follows the last @marker in @path, or nothing. */
static struct slice after_last(struct slice path, const char *marker)
{
	struct slice rest = SLICE("");

	for (const char *at; (at = slice_search(path, slice_of(marker)));)
		rest = path = slice_between(at + strlen(marker), slice_end(path));
	return rest;
}

static struct slice before_any(struct slice text, const char *stops)
{
	size_t len = 0;

	while (len < text.len && !strchr(stops, text.ptr[len]))
		len++;
	return slice_head(text, len);
}

static struct slice skip_directory(struct slice path)
{
	const char *slash = slice_find(path, '/');

	return slash ? slice_between(slash + 1, slice_end(path)) : SLICE("");
}

/* Crates and gems are unpacked as NAME-1.2.3. */
static struct slice without_version(struct slice name)
{
	for (size_t i = 0; i + 1 < name.len; i++)
		if (name.ptr[i] == '-' && isdigit((unsigned char)name.ptr[i + 1]))
			return slice_head(name, i);
	return name;
}

static struct slice python_package(struct slice path)
{
	struct slice rest = after_last(path, "-packages/");

	if (!rest.len)
		rest = skip_directory(after_last(path, "/lib/python"));
	if (!rest.len)
		rest = after_last(path, "<frozen ");
	slice_strip_prefix(&rest, SLICE("lib-dynload/"));
	return before_any(rest, "/.>");
}

static struct slice node_package(struct slice path)
{
	struct slice rest = after_last(path, "node_modules/");
	size_t scope =
		slice_starts_with(rest, SLICE("@")) ? rest.len - skip_directory(rest).len : 0;

	if (slice_starts_with(path, SLICE("node:")))
		return SLICE("node");
	return slice_head(rest, scope + before_any(slice_skip(rest, scope), "/").len);
}

static struct slice rust_crate(struct slice path)
{
	struct slice rest = skip_directory(after_last(path, "/registry/src/"));

	if (!rest.len)
		rest = after_last(path, "/rust/deps/");
	if (!rest.len && slice_starts_with(path, SLICE("/rustc/")))
		return SLICE("std");
	return without_version(before_any(rest, "/"));
}

/* The package that a file of source or code was installed with, or nothing. */
static struct slice package_by_path(struct slice path)
{
	const struct slice packages[] = {
		python_package(path),
		node_package(path),
		rust_crate(path),
		without_version(before_any(after_last(path, "/gems/"), "/")),
		before_any(after_last(path, "/pkg/mod/"), "@"),
		slice_search(path, SLICE("/include/c++/")) ? SLICE("std") : SLICE(""),
	};

	for (size_t i = 0; i < ARRAY_LEN(packages); i++)
		if (packages[i].len)
			return packages[i];
	return SLICE("");
}

/* "net/http" of "net/http.(*Client).Do". */
static struct slice go_package(struct slice name)
{
	struct slice path = before_any(name, "([");
	struct slice last = slice_basename(path);

	return slice_head(name, path.len - last.len + before_any(last, ".").len);
}

/* "java.util" of "java.util.HashMap.get": the parts before the first that starts with a capital. */
static struct slice java_package(struct slice name)
{
	for (size_t i = 0; i + 1 < name.len && islower((unsigned char)name.ptr[0]); i++) {
		if (name.ptr[i] == ' ')
			break;
		if (strchr("./", name.ptr[i]) && isupper((unsigned char)name.ptr[i + 1]))
			return slice_head(name, i);
	}
	return SLICE("");
}

static struct slice find_module(const struct functions *functions, const struct site *site)
{
	const struct catalog *cat = functions->cat;
	enum code_kind kind = functions->list.items[site->function].kind;
	struct slice name = functions_name(functions, site->function);
	struct slice file = catalog_name(cat, site->file);
	struct slice binary = catalog_name(cat, catalog_dso(cat, site->dso)->path);
	struct slice package = package_by_path(kind == CODE_NATIVE ? binary : file);

	if (kind == CODE_MARKER || kind == CODE_ERROR)
		return name;
	if (package.len)
		return package;
	if (kind == CODE_NATIVE) {
		package = slice_ends_with(file, SLICE(".go")) ? go_package(name)
							      : package_by_path(file);
		return package.len ? package : slice_basename(binary);
	}
	if (kind == CODE_JIT || kind == CODE_RUNTIME)
		package = java_package(name);
	return package.len || kind == CODE_KERNEL ? package : slice_basename(file);
}

name_id module_of(struct functions *functions, const struct site *site)
{
	struct slice module = find_module(functions, site);
	AUTO_FREE char *kind =
		xasprintf("[%s]", code_styles[functions->list.items[site->function].kind].name);

	return catalog_add_name(functions->cat, module.len ? module : slice_of(kind));
}

name_id module_class_of(struct functions *functions, const struct site *site)
{
	struct slice symbol = catalog_name(functions->cat, site->symbol);

	if (functions->list.items[site->function].kind != CODE_PYTHON ||
	    !slice_strip_suffix(&symbol, SLICE(".forward")))
		return 0;
	return catalog_add_name(functions->cat,
				slice_find(symbol, '.') ? after_last(symbol, ".") : symbol);
}
