#pragma once

#include "tine/detail/kernels.hpp"

// What the kernels of tables offer to table joins.
namespace tine::detail {

/// An internal table of latest values, which can be scanned by the first field of its key.
TablePoint add_index(const KeyedInput& input, const Label& label, const std::string& name);

/// As add_lookup and add_scan, but their input is read without waiting for the table's, and they
/// give the rows themselves.
PlanPoint add_prompt_lookup(const std::vector<KeyedInput>& inputs, const Label& label,
                            const TablePoint& table);
PlanPoint add_prompt_scan(const KeyedInput& input, const Label& label, const TablePoint& table);

}  // namespace tine::detail
