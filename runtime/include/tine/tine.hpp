#pragma once

// All that a job needs.
#include "tine/run.hpp"
#include "tine/trident.hpp"
