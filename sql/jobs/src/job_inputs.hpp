#pragma once

#include "source_definition.hpp"
#include "tine/sql/input.hpp"

namespace tine::sql {

/// An input that is put into the plan when it is first needed.
class JobInput : public Input {
 public:
  /// Throws Mistake.
  virtual void open() = 0;
};

std::shared_ptr<JobInput> source_input(Plan& plan, Columns& columns,
                                       const SourceDefinition& source);
std::shared_ptr<JobInput> view_input(Plan& plan, Declarations& declared, const std::string& name,
                                     const Result& result, std::optional<Duration> ttl,
                                     const Place& place);

}  // namespace tine::sql
