#pragma once

#include "import/gpu/graft.h"
