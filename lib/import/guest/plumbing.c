#include "import/guest/plumbing.h"

#include "base/buf.h"
#include "import/guest/trim.h"

static const char *const scopes[] = {
	"c10::impl::wrap_kernel_functor_unboxed",
	"c10::impl::make_boxed_from_unboxed_functor",
	"c10::impl::BoxedKernelWrapper",
	"c10::impl::call_functor_with_args_from_stack",
	"c10::Dispatcher::",
	"c10::callUnboxedKernelFunction",
	"torch::autograd::Engine::evaluate_function",
	"torch::autograd::Node::operator()",
	"pybind11::cpp_function::",
	"pybind11::detail::argument_loader",
};

/* What follows @scope in the function's own name, which a template has after its return type. */
static bool find_scope(struct slice symbol, struct slice scope, struct slice *rest)
{
	int depth = 0;

	for (size_t i = 0; i < symbol.len; i++) {
		*rest = slice_skip(symbol, i);
		if (!depth && (!i || symbol.ptr[i - 1] == ' ') && slice_strip_prefix(rest, scope))
			return true;
		depth += symbol.ptr[i] == '<' || symbol.ptr[i] == '(';
		depth -= symbol.ptr[i] == '>' || symbol.ptr[i] == ')';
	}
	return false;
}

/* @rest is such as "mm::call(...)", or "mm::redispatch(...)" on the way to the next backend. */
static bool name_operator(struct catalog *cat, struct slice rest, frame_id *id)
{
	struct frame frame = *catalog_frame(cat, *id);
	SCOPED(buf) name = { 0 };
	struct slice op;

	if (!slice_split(&rest, ':', &op) || !slice_starts_with(rest, SLICE(":call")))
		return false;
	buf_add(&name, SLICE("aten::"));
	buf_add(&name, op);
	frame.symbol = catalog_add_name(cat, buf_slice(&name));
	*id = catalog_add_frame(cat, &frame);
	return true;
}

bool plumbing_keeps(struct catalog *cat, frame_id *id)
{
	struct slice symbol = catalog_name(cat, catalog_frame(cat, *id)->symbol), rest;

	if (find_scope(symbol, SLICE("at::_ops::"), &rest))
		return name_operator(cat, rest, id);
	for (size_t i = 0; i < ARRAY_LEN(scopes); i++)
		if (find_scope(symbol, slice_of(scopes[i]), &rest))
			return false;
	return !trim_is_nameless_cuda(cat, *id);
}
