/*
 * module.h - the package that a function belongs to.
 *
 * That is what a user installs or imports: "pandas", "json", "express", "serde", "java.util". Code
 * that is in none goes by its script's or its binary's name. PyTorch models are read by layer, so
 * there the class of an nn.Module is a module too.
 */
#pragma once

#include "view/functions.h"

name_id module_of(struct functions *functions, const struct site *site);

/* "Linear" for the site of Linear.forward; else 0. */
name_id module_class_of(struct functions *functions, const struct site *site);
