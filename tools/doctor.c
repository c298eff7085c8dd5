#include "collect/doctor.h"

#include "base/cli.h"

int main(int argc, char **argv)
{
	const struct cli cli = {
		.name = "doctor",
		.example = "perfpipe doctor && perfpipe run -- ./app",
		.summary = "Check what this machine lets you record, and say what to change.",
	};

	if (cli_parse(&cli, argc, argv).len)
		cli_usage("it takes no operand");

	AUTO(output) *out = output_from_fd(STDOUT_FILENO, "stdout");
	bool is_healthy = doctor_examine(out);
	struct error err;

	if (!output_finish(out, &err))
		return cli_fail(&err);
	return is_healthy ? EXIT_SUCCESS : EXIT_FAILURE;
}
