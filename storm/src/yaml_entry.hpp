#pragma once

#include <yaml-cpp/yaml.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <span>

#include "tine/storm/tuple.hpp"
#include "tine/time.hpp"

namespace tine::storm {

/// A node of a YAML file. Whatever is not as it is asked for throws a tine::Error with its place.
class YamlEntry {
 public:
  /// Gives the value of the NAME in a ${NAME}. A $${ stands for a plain ${.
  using Variables = std::function<std::string(const std::string& name)>;

  static YamlEntry load(const std::filesystem::path& path);
  /// The same, with variables replaced in all the text beneath it.
  YamlEntry with(Variables variables) const;

  [[noreturn]] void refuse(std::string_view cause) const;

  bool is_mapping() const { return node_.IsMap(); }
  std::vector<std::pair<std::string, YamlEntry>> members() const;
  /// Refuses a mapping with any other keys.
  void allow(std::initializer_list<std::string_view> keys) const;
  /// Nothing if it is missing or empty.
  std::optional<YamlEntry> find(std::string_view key) const;
  YamlEntry at(std::string_view key) const;
  std::vector<YamlEntry> items() const;
  /// Of a list that may be missing.
  std::vector<YamlEntry> items(std::string_view key) const;

  std::string text() const;
  std::vector<std::string> texts() const;
  /// Its index among `words`, in any letter case and with '-' and '_' alike.
  std::size_t choice(std::span<const std::string_view> words) const;
  bool flag() const;
  std::size_t count(std::size_t least = 1) const;
  Duration seconds() const;
  Value value() const;

 private:
  YamlEntry(const YAML::Node& node, std::string file, Variables variables)
      : node_(node), file_(std::move(file)), variables_(std::move(variables)) {}
  YamlEntry child(const YAML::Node& node) const { return {node, file_, variables_}; }
  /// Aliases can make a short file endless, so it counts down the nodes that it visits.
  Value value(std::size_t depth, std::size_t& nodes_left) const;

  /// Assigning a YAML::Node would change the document.
  const YAML::Node node_;
  std::string file_;
  Variables variables_;
};

}  // namespace tine::storm
