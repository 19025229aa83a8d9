#pragma once

// All that a job needs. The other headers to include are tine/storm.hpp, tine/test_driver.hpp and
// tine/client.hpp. Whatever is in tine::detail is internal, and may change in any release.
#include "tine/run.hpp"
#include "tine/trident.hpp"
