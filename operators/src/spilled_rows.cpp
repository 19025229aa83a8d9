#include "spilled_rows.hpp"

#include "tine/detail/schema_walk.hpp"

namespace tine::detail {

std::string SpilledRows::prefix_of(const Row& owner) const {
  return key_as_prefix(key_, owner.key());
}

Row* SpilledRows::mark_of(const Row& owner) {
  Use& use = shards_[owner.shard()];
  if (use == Use::unknown) {
    use = Use::none;
    rows.scan({owner.shard()}, [&](const Row& /*any*/) {
      use = Use::some;
      return false;
    });
  }
  if (use == Use::none) return nullptr;
  Row& mark = rows.load(prefix_of(owner) + kMarkTag, owner.shard());
  return mark.exists() ? &mark : nullptr;
}

void SpilledRows::put_mark(const Row& owner, std::string_view value) {
  shards_[owner.shard()] = Use::some;
  Row& mark = rows.load(prefix_of(owner) + kMarkTag, owner.shard());
  if (!mark.exists() || mark.value() != value) rows.put(mark, value);
}

void add_spilled_state(const PlanPoint& input, std::size_t owner, std::vector<Schema> by_tag) {
  const StateSpec& spec = input.plan->states[owner].spec;
  input.add_state({{.name = spec.name + std::string(kSpilledPart),
                    .kind = std::string(kSpilledKind),
                    .key = spec.key,
                    .hidden = {.kind = Schema::Kind::structure, .children = std::move(by_tag)},
                    .internal = true,
                    .tagged = true},
                   true});
}

}  // namespace tine::detail
