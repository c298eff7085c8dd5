/* The page: its style, body and scripts, around the profile as JSON. */
#include "base/compress.h"
#include "view/escape.h"
#include "view/page/data.h"
#include "view/page/remarks.h"

/* More JSON than this is compressed. Less stays as it is, so that grep finds its names. */
#define MOST_PLAIN_BYTES (2 << 20)

/* lib/build.mk rebuilds this file when one of them changes. */
#define PAGE_FILE(name) ".incbin \"lib/view/page/" name "\"\n"
#define EMBED(symbol, files)                                                                  \
	__asm__(".pushsection .rodata\n.global " #symbol "\n" #symbol ":\n" files ".byte 0\n" \
		".popsection");                                                               \
	extern const char(symbol)[]

EMBED(flame_page_style, PAGE_FILE("page.css"));
EMBED(flame_page_body, PAGE_FILE("body.html"));

/* The scripts are one module. What is shown comes first, then how, then what starts it all. */
/* clang-format off */
EMBED(flame_page_script,
      ".irp name, embedded, format, words, stacks, profile, threads, fold, weights, tree, change, "
      "search, figures, opening, address, scene, dom, painter, chart, tip, graph, details, table, "
      "strips, timeline, header, toolbar, keys, page\n"
      PAGE_FILE("script/\\name\\().js")
      ".endr\n");
/* clang-format on */

static void write_base64(struct output *out, struct slice bytes)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	uint32_t pending = 0;
	unsigned bits = 0;

	for (size_t i = 0; i < bytes.len; i++) {
		pending = pending << 8 | (unsigned char)bytes.ptr[i];
		for (bits += 8; bits >= 6; bits -= 6)
			output_add_byte(out, digits[pending >> (bits - 6) & 63]);
	}
	/* atob() needs no padding. */
	if (bits)
		output_add_byte(out, digits[pending << (6 - bits) & 63]);
}

static bool write_profile(const struct flame *flame, struct output *out, struct error *err)
{
	AUTO(output) *json = output_from_fd(-1, "the page");

	page_write_data(flame, json);
	if (json->buf.len <= MOST_PLAIN_BYTES) {
		output_add(out, SLICE("<script id=\"profile\" type=\"application/json\">"));
		output_add(out, buf_slice(&json->buf));
		return true;
	}

	AUTO(output) *packed = output_from_fd(-1, "the page");
	AUTO(compressor) *gzip = compressor_new(COMPRESSION_GZIP, packed);

	compressor_add(gzip, buf_slice(&json->buf));
	if (!compressor_finish(gzip, err))
		return false;
	output_add(out, SLICE("<script id=\"profile\" type=\"application/gzip\">"));
	write_base64(out, buf_slice(&packed->buf));
	return true;
}

bool flame_write_page(const struct flame *flame, struct output *out, struct error *err)
{
	SCOPED(buf) title = { 0 };

	flame_add_title(flame, &title);
	output_add(out,
		   SLICE("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
			 "<meta name=\"viewport\" content=\"width=device-width\">\n"
			 "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src "
			 "'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
			 "<title>"));
	escape_xml(&out->buf, buf_slice(&title));
	output_add(out, SLICE("</title>\n<style>\n"));
	output_add(out, slice_of(flame_page_style));
	output_add(out, SLICE("</style>\n</head>\n<body>\n"));
	output_add(out, slice_of(flame_page_body));
	if (!write_profile(flame, out, err))
		return false;
	output_add(out, SLICE("</script>\n<script type=\"module\">\n"));
	output_add(out, slice_of(flame_page_script));
	output_add(out, SLICE("</script>\n</body>\n</html>\n"));
	return true;
}
