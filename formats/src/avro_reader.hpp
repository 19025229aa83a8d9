#pragma once

#include <deque>
#include <map>

#include "avro_type.hpp"

namespace tine::detail {

/// Turns values of one writer's schema into the encoding of a shape. The two are resolved once.
class AvroReader {
 public:
  /// The shape must outlast it.
  AvroReader(std::shared_ptr<const AvroType> writer, const Shape& reader);
  AvroReader(const AvroReader&) = delete;
  ~AvroReader();

  /// `bytes` is one whole value. Throws Error, naming the field that does not fit.
  void read(std::string_view bytes, std::string& out) const;

  struct Step;

 private:
  const Step& plan(const AvroType& type, const Shape& shape);
  void plan_union(Step& step);
  void plan_choice(Step& step);
  void plan_record(Step& step);
  void plan_items(Step& step);

  std::shared_ptr<const AvroType> writer_;
  std::map<std::pair<const AvroType*, const Shape*>, std::unique_ptr<Step>> steps_;
  /// Tuples that stand for the entries of maps.
  std::deque<Shape> entries_;
  const Step* root_;
};

}  // namespace tine::detail
