#pragma once

// Storm's spouts and bolts.
#include "tine/storm/builder.hpp"
