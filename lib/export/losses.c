#include "export/losses.h"

#include "view/escape.h"

void json_losses(struct output *out, const struct profile *profile)
{
	SCOPED(buf) text = { 0 };

	output_add_byte(out, '[');
	vec_for_each(&profile->losses, lost) {
		text.len = 0;
		lost_describe(profile->sink.cat, lost, &text);
		json_text(out, lost == profile->losses.items ? "" : ",", buf_slice(&text));
	}
	output_add_byte(out, ']');
}
