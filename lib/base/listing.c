#include "base/listing.h"

#include <dirent.h>
#include <string.h>

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

bool listing_init(struct listing *listing, const char *dir, struct error *err)
{
	DIR *stream = opendir(dir);

	*listing = (struct listing){ 0 };
	if (!stream)
		return error_errno(err, "%s", dir);
	for (const struct dirent *entry; (entry = readdir(stream));)
		if (strcmp(entry->d_name, ".") && strcmp(entry->d_name, ".."))
			vec_push(listing, xstrdup(entry->d_name));
	closedir(stream);
	vec_sort(listing, compare_names);
	return true;
}

void listing_fini(struct listing *listing)
{
	vec_for_each(listing, name)
		free(*name);
	vec_fini(listing);
}
