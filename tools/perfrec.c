#include "supervise/perfrec.h"

int main(int argc, char **argv)
{
	const struct cli about = {
		.name = "perfrec",
		.example = "perfpipe perfrec -o out -- ./app && perfpipe report out",
		.summary =
			"Record a command, running processes or the whole system into a directory.",
	};

	return perfrec_run(record_options_parse(about, NULL, argc, argv));
}
