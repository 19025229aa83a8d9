#pragma once

#include "tine/processor.hpp"

// A job's processor, as the table that its kernel calls.
namespace tine::detail {

template <class M>
concept HasEntries = kIsA<M, List> || kIsA<M, Map>;

template <class T>
void describe_entries(ProcessorLayout& layout, const char* name, const List<T>& /*list*/) {
  layout.add_entries(name, nullptr, describe_type<T>);
}
template <class K, class V>
void describe_entries(ProcessorLayout& layout, const char* name, const Map<K, V>& /*map*/) {
  layout.add_entries(name, describe_type<K>, describe_type<V>);
}

template <class T, class P>
class Processor final : public Implementing<Processor<T, P>, Processing> {
 public:
  explicit Processor(P prototype) : prototype_(std::move(prototype)) {}
  Processor(const Processor& other) : prototype_(other.prototype_) {}

  void describe(ProcessorLayout& layout) const override {
    each_stored(prototype_, [&]<class M>(const char* name, const M& member) {
      if constexpr (HasEntries<M>) {
        describe_entries(layout, name, member);
      } else {
        require_owned<M>();
        Schema& field = layout.add_value(name);
        describe_type<M>(field);
        encode_value(member, field.initial);
      }
    });
    layout.add_output(item_type<typename P::Output>());
    [&]<template <class...> class List, class... Side>(std::type_identity<List<Side...>>) {
      (layout.add_output(item_type<Side>()), ...);
    }(std::type_identity<typename SideOutputsOf<P>::type>());
  }

  void open(std::string_view key, const std::string_view* stored) override {
    objects_.push_back({prototype_, decoded_key<typename P::Key>(key)});
    if (stored == nullptr) return;
    ByteReader in(*stored);
    each_part(objects_.back().user, [&](auto& part) { decode_value(in, part); });
  }

  void find_entries(std::size_t slot, Entries** found) override {
    each_stored(objects_[slot].user, [&]<class M>(const char* /*name*/, M& member) {
      if constexpr (HasEntries<M>) *found++ = &Access::entries(member);
    });
  }

  void start_over(std::size_t slot) override { objects_[slot].user = prototype_; }

  void on_record(std::size_t slot, std::string_view value, ProcessorCall& call) override {
    auto scope = Access::make<Scope<P>>(objects_[slot].key, call);
    objects_[slot].user.on_record(decoded<T>(value), scope);
  }

  void on_timer(std::size_t slot, std::string_view name, bool by_clock,
                ProcessorCall& call) override {
    if constexpr (requires(P user, Scope<P>& scope) { user.on_timer(Timer(), scope); }) {
      auto scope = Access::make<Scope<P>>(objects_[slot].key, call);
      const Timer timer{std::string(name), call.time, by_clock};
      objects_[slot].user.on_timer(timer, scope);
    }
  }

  void write(std::optional<std::size_t> slot, std::string& out) const override {
    each_part(slot ? objects_[*slot].user : prototype_,
              [&](const auto& part) { encode_value(part, out); });
  }

  void close_all() override { objects_.clear(); }

 private:
  struct Object {
    P user;
    typename P::Key key;
  };

  template <class User, class Visit>
  static void each_stored(User& user, Visit visit) {
    for_each_member<P>([&](auto member) {
      if constexpr (!kIsA<MemberType<P, decltype(member)>, Setting>) {
        visit(member.name, user.*member.pointer);
      }
    });
  }

  /// The parts of an object's row: its members, with each list or map as its size, and then the
  /// first index of each list or map.
  template <class User, class Visit>
  static void each_part(User& user, Visit visit) {
    each_stored(user, [&]<class M>(const char* /*name*/, M& member) {
      if constexpr (HasEntries<std::remove_const_t<M>>) {
        visit(Access::entries(member).size);
      } else {
        visit(member);
      }
    });
    each_stored(user, [&]<class M>(const char* /*name*/, M& member) {
      if constexpr (HasEntries<std::remove_const_t<M>>) visit(Access::entries(member).first);
    });
  }

  P prototype_;
  std::vector<Object> objects_;
};

}  // namespace tine::detail
