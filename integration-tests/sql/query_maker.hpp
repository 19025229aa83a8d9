#pragma once

#include "sql_job.hpp"

namespace tine::test {

enum class Of { whole, decimal, text, flag };

struct MadeColumn {
  std::string name;
  Of type;
};
using MadeColumns = std::vector<MadeColumn>;

/// A SELECT, or the name of a table.
struct MadeQuery {
  std::string text;
  MadeColumns columns;
};

/// Makes queries that have one right answer, and whose expressions cannot fail.
class QueryMaker {
 public:
  QueryMaker(Dice& dice, std::vector<MadeQuery> tables) : dice_(dice), tables_(std::move(tables)) {}

  MadeQuery query(int depth);
  void add_table(MadeQuery table) { tables_.push_back(std::move(table)); }

 private:
  /// A part of FROM, whose columns are named with its alias.
  MadeQuery source(int depth);
  MadeQuery joined(int depth);
  MadeQuery from(int depth);
  MadeQuery projection(int depth, const std::vector<Of>& types);
  MadeQuery grouping(int depth);
  MadeQuery ranking(int depth);
  MadeQuery set_operation(int depth);

  std::string value(Of type, const MadeColumns& scope, int depth);
  std::string condition(const MadeColumns& scope, int depth);
  std::string where(const MadeColumns& scope, int depth);
  std::string subquery_test(const MadeColumns& scope, int depth);
  std::string equality(const MadeColumns& left, const MadeColumns& right);
  MadeColumn aggregate(const MadeColumns& scope);
  /// It leaves no two different rows tied.
  std::string total_order(MadeColumns columns);
  Of any_type() { return dice_.pick<Of>({Of::whole, Of::whole, Of::decimal, Of::text, Of::flag}); }
  std::vector<Of> any_types();

  Dice& dice_;
  std::vector<MadeQuery> tables_;
  int aliases_ = 0;
};

}  // namespace tine::test
