/*
 * plumbing.h - frames that only pass a call along: PyTorch's dispatcher, pybind11 and the nameless
 * insides of CUDA. They are half of a PyTorch launch stack, with names of a thousand bytes.
 */
#pragma once

#include "stream/catalog.h"

/*
 * Returns false for such a frame. The dispatcher's entry to an operator stays, and *@id becomes a
 * frame with the name that PyTorch users know it by, such as "aten::mm".
 */
bool plumbing_keeps(struct catalog *cat, frame_id *id);
