#pragma once

// The whole fluent API, and the formats.
#include "tine/formats/avro.hpp"
#include "tine/formats/csv.hpp"
#include "tine/formats/json.hpp"
#include "tine/formats/protobuf.hpp"
#include "tine/formats/text.hpp"
#include "tine/metrics.hpp"
#include "tine/topology.hpp"
#include "tine/words.hpp"
