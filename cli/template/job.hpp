#pragma once

#include <tine/tine.hpp>

/// Counts the words of the source "sentences" into the state "counts".
void build(tine::Topology& topology);
