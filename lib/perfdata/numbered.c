#include "perfdata/numbered.h"

#include <dirent.h>

#include "base/number.h"

void numbered_files_fini(struct numbered_files *files)
{
	vec_for_each(files, file)
		free(file->path);
	vec_fini(files);
}

static int compare_numbers(const void *left, const void *right)
{
	const struct numbered_file *a = left, *b = right;

	return COMPARE(a->number, b->number);
}

bool numbered_files_find(struct numbered_files *files, const char *dir, const char *stem,
			 const char *suffix, struct error *err)
{
	DIR *listing = opendir(dir);

	if (!listing)
		return error_errno(err, "%s", dir);
	for (const struct dirent *entry; (entry = readdir(listing));) {
		struct slice name = slice_of(entry->d_name);
		struct numbered_file file;

		if (slice_strip_prefix(&name, slice_of(stem)) &&
		    slice_strip_prefix(&name, SLICE(".")) &&
		    slice_strip_suffix(&name, slice_of(suffix)) &&
		    number_parse(name, &file.number)) {
			file.path = xasprintf("%s/%s", dir, entry->d_name);
			vec_push(files, file);
		}
	}
	closedir(listing);
	vec_sort(files, compare_numbers);
	return true;
}
