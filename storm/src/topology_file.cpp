#include "tine/detail/topology_file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <sstream>

#include "graph.hpp"
#include "tine/detail/log.hpp"
#include "tine/topology.hpp"
#include "tuple_bytes.hpp"
#include "yaml_entry.hpp"

namespace tine::storm {
namespace {

constexpr std::string_view kDeliveries[] = {"at-most-once", "at-least-once", "exactly-once"};
constexpr std::string_view kFormats[] = {"json", "text"};
/// Storm's NONE is a shuffle.
constexpr std::string_view kGroupings[] = {"SHUFFLE", "LOCAL_OR_SHUFFLE", "FIELDS", "PARTIAL_KEY",
                                           "ALL",     "GLOBAL",           "DIRECT", "NONE"};

std::optional<YamlEntry> setting(const YamlEntry& owner, std::string_view key) {
  const auto config = owner.find("config");
  return config ? config->find(key) : std::nullopt;
}

Value::Map config_of(const YamlEntry& owner) {
  const auto config = owner.find("config");
  if (!config) return {};
  config->members();
  Value::Map values = config->value().as_map();
  // These are numbers even in quotes, which a variable may need.
  if (const auto limit = config->find(kMaxPendingKey)) values[kMaxPendingKey] = limit->count();
  for (const std::string& key : {kMessageTimeoutKey, kSubprocessTimeoutKey, kTickKey}) {
    if (const auto time = config->find(key)) {
      values[key] = std::chrono::duration<double>(time->seconds()).count();
    }
  }
  return values;
}

Options options_of(const YamlEntry& file) {
  Options options{.config = config_of(file)};
  if (const auto delivery = file.find("delivery")) {
    options.delivery = static_cast<Delivery>(delivery->choice(kDeliveries));
  } else if (const auto ackers = setting(file, "topology.acker.executors")) {
    if (ackers->count(0) == 0) options.delivery = Delivery::at_most_once;
  }
  return options;
}

StreamId stream_of(const YamlEntry& link) {
  StreamId id(link.at("from").text());
  if (const auto grouping = link.find("grouping")) {
    if (!grouping->is_mapping()) grouping->refuse("expected a grouping, such as {type: SHUFFLE}");
    grouping->allow({"type", "args", "streamId"});
    if (const auto stream = grouping->find("streamId")) id.stream = stream->text();
  }
  return id;
}

void subscribe(Declarer& bolt, const YamlEntry& link) {
  const StreamId from = stream_of(link);
  if (!link.find("grouping"))
    link.refuse("\"grouping\" is missing; add one, such as {type: SHUFFLE}");
  const YamlEntry grouping = link.at("grouping");
  switch (static_cast<Grouping>(grouping.at("type").choice(kGroupings))) {
    case Grouping::fields:
      return void(bolt.fields_grouping(from, grouping.at("args").texts()));
    case Grouping::partial_key:
      return void(bolt.partial_key_grouping(from, grouping.at("args").texts()));
    case Grouping::local_or_shuffle:
      bolt.local_or_shuffle_grouping(from);
      break;
    case Grouping::all:
      bolt.all_grouping(from);
      break;
    case Grouping::global:
      bolt.global_grouping(from);
      break;
    case Grouping::direct:
      bolt.direct_grouping(from);
      break;
    default:
      bolt.shuffle_grouping(from);
  }
  if (const auto args = grouping.find("args"))
    args->refuse("only FIELDS and PARTIAL_KEY take args");
}

/// So that `check` refuses what `run` would stop at. The program is sought as execvp seeks it.
void check_program(const YamlEntry& word, const std::filesystem::path& folder) {
  const std::string program = word.text();
  // `--help` leaves variables empty.
  if (program.empty()) return;
  const bool is_path = program.find('/') != program.npos;
  const char* const path = std::getenv("PATH");
  std::istringstream places(is_path ? ":"
                                    : std::string(path != nullptr ? path : "/bin:/usr/bin") + ":");
  for (std::string place; std::getline(places, place, ':');) {
    const std::filesystem::path file = folder / place / program;
    if (access(file.c_str(), X_OK) == 0 && !is_directory(file)) return;
  }
  word.refuse(fmt::format(
      "there is no program \"{}\" {}{}", program, is_path ? "that may be executed" : "on the PATH",
      program.find(' ') != program.npos ? "; put commas between the words" : ""));
}

/// Adds what a file describes to a job.
class FileBuilder {
 public:
  FileBuilder(YamlEntry file, std::filesystem::path path, Topology& topology)
      : file_(std::move(file)),
        path_(std::move(path)),
        topology_(topology),
        builder_(options_of(file_)) {}

  void build() {
    for (const YamlEntry& spout : file_.items("spouts")) add_spout(spout);
    for (const YamlEntry& bolt : file_.items("bolts")) add_bolt(bolt);
    for (const YamlEntry& sink : file_.items("sinks")) sink_inputs_[claim_id(sink)];
    for (const YamlEntry& link : file_.items("streams")) add_link(link);
    try {
      builder_.build(topology_);
    } catch (const Error& error) {
      refuse_graph(error.what());
    }
    for (detail::PlanSource& source : detail::Access::plan(topology_).sources) {
      source.address = addresses_[source.name];
    }
    for (const YamlEntry& sink : file_.items("sinks")) add_sink(sink);
  }

 private:
  /// At the component that `cause` starts by naming, if it does.
  [[noreturn]] void refuse_graph(std::string_view cause) const {
    for (const Component& component : detail::StormAccess::graph(builder_).components) {
      if (cause.starts_with(component.title())) entries_.at(component.name).refuse(cause);
    }
    throw Error(fmt::format("{}: {}", path_.string(), cause));
  }

  std::string claim_id(const YamlEntry& entry) {
    std::string id = entry.at("id").text();
    if (!entries_.emplace(id, entry).second)
      entry.at("id").refuse(fmt::format("the id \"{}\" is taken", id));
    return id;
  }

  std::filesystem::path folder() const { return absolute(path_).parent_path(); }

  /// Empty if a flag must give it. A relative path starts at the file's folder.
  std::string address_of(const YamlEntry& entry) const {
    const auto given = entry.find("address");
    const std::string address = given ? given->text() : "";
    if (!address.empty() && address.find(':') == address.npos) {
      given->refuse("expected an address, such as kafka://HOST:PORT/TOPIC or file:PATH");
    }
    const std::string scheme = "file:";
    if (!address.starts_with(scheme) || address.starts_with("file:~") || address == scheme) {
      return address;
    }
    return scheme + (folder() / address.substr(scheme.size())).string();
  }

  /// Output must not go into a submitted topology's folder, which an upgrade deletes.
  std::string sink_address(const YamlEntry& sink) const {
    std::string address = address_of(sink);
    if (!exists(folder() / detail::kTopologyRunner) ||
        !address.starts_with("file:" + folder().string())) {
      return address;
    }
    detail::log_warning(
        fmt::format("sink \"{}\" takes its address from --sink, since a submitted topology's "
                    "folder does not last",
                    sink.at("id").text()));
    return {};
  }

  void add_spout(const YamlEntry& spout) {
    if (spout.find("command") || spout.find("className")) return void(add_shell(spout, false));
    spout.allow({"id", "command", "address", "outputFields"});
    const std::string id = claim_id(spout);
    addresses_[id] = address_of(spout);
    const auto fields = spout.find("outputFields");
    if (!fields) return builder_.set_source(id);
    for (const YamlEntry& field : fields->items()) {
      if (std::ranges::count(kRecordFields, field.text()) > 0) continue;
      field.refuse(fmt::format("a spout with no command reads records, whose fields are: {}",
                               fmt::join(kRecordFields, ", ")));
    }
    builder_.set_source(id, fields->texts());
  }

  void add_bolt(const YamlEntry& entry) {
    const Declarer bolt = add_shell(entry, true);
    bolts_.emplace(entry.at("id").text(), bolt);
  }

  /// The command, and the fields if there are any, as Flux gives them to its shell components.
  static std::vector<YamlEntry> flux_arguments(const YamlEntry& entry, bool is_bolt) {
    const std::string wanted = is_bolt ? "FluxShellBolt" : "FluxShellSpout";
    if (const YamlEntry name = entry.at("className"); !name.text().ends_with(wanted)) {
      name.refuse(fmt::format("Tine runs no Java class but {}; give a command{}", wanted,
                              is_bolt ? "" : ", or the address of a Kafka topic"));
    }
    std::vector<YamlEntry> arguments = entry.at("constructorArgs").items();
    if (arguments.empty() || arguments.size() > 2 || entry.find("command")) {
      entry.at("constructorArgs").refuse("expected the one command, and then the output fields");
    }
    return arguments;
  }

  Declarer add_shell(const YamlEntry& entry, bool is_bolt) {
    const std::vector<YamlEntry> arguments =
        entry.find("className") || entry.find("constructorArgs") ? flux_arguments(entry, is_bolt)
                                                                 : std::vector<YamlEntry>();
    entry.allow({"id", "command", "outputFields", "outputStreams", "parallelism", "numTasks",
                 "config", "stateless", "className", "constructorArgs"});
    const std::string id = claim_id(entry);
    const YamlEntry command = arguments.empty() ? entry.at("command") : arguments[0];
    Shell shell{command.texts(), folder()};
    if (!shell.command.empty()) check_program(command.items().front(), folder());
    if (const auto stateless = entry.find("stateless")) shell.stateless = stateless->flag();
    Declarer declarer =
        is_bolt ? builder_.set_shell_bolt(id, shell) : builder_.set_shell_spout(id, shell);

    if (arguments.size() > 1) declarer.emits(arguments[1].texts());
    if (const auto fields = entry.find("outputFields")) declarer.emits(fields->texts());
    if (const auto streams = entry.find("outputStreams")) {
      for (const auto& [stream, fields] : streams->members())
        declarer.emits(stream, fields.texts());
    }
    const auto tasks = entry.find("numTasks");
    const auto executors = entry.find("parallelism");
    if (tasks || executors) declarer.tasks((tasks ? tasks : executors)->count());
    if (tasks && executors) {
      if (executors->count() > tasks->count())
        executors->refuse("parallelism may not pass numTasks");
      declarer.executors(executors->count());
    }
    for (const auto& [key, value] : config_of(entry)) declarer.config(key, value);
    return declarer;
  }

  void add_link(const YamlEntry& link) {
    link.allow({"name", "from", "to", "grouping"});
    const std::string from = link.at("from").text();
    if (!entries_.contains(from) || sink_inputs_.contains(from)) {
      link.at("from").refuse(fmt::format("there is no spout or bolt \"{}\"", from));
    }
    if (detail::StormAccess::graph(builder_).component(from).emits.empty()) {
      link.at("from").refuse(fmt::format("\"{}\" emits nothing; give it outputFields", from));
    }
    const std::string to = link.at("to").text();
    if (sink_inputs_.contains(to)) {
      for (const YamlEntry& other : sink_inputs_[to]) {
        if (stream_of(other).component == from &&
            stream_of(other).stream == stream_of(link).stream) {
          link.refuse(fmt::format("sink \"{}\" would get each tuple of \"{}\" twice", to, from));
        }
      }
      return sink_inputs_[to].push_back(link);
    }
    if (!bolts_.contains(to))
      link.at("to").refuse(fmt::format("there is no bolt or sink \"{}\"", to));
    subscribe(bolts_.at(to), link);
  }

  void add_sink(const YamlEntry& sink) {
    sink.allow({"id", "address", "format", "key"});
    const std::string id = sink.at("id").text();
    const bool as_text =
        sink.find("format") && kFormats[sink.at("format").choice(kFormats)] == "text";
    const std::string key = sink.find("key") ? sink.at("key").text() : "";
    const auto to_record = [as_text, key](const Tuple& tuple) {
      const auto text_of = [](const Value& value) -> std::optional<std::string> {
        if (value.is_null()) return std::nullopt;
        return std::holds_alternative<std::string>(value.variant()) ? value.as_string()
                                                                    : value.json();
      };
      Record<std::string> record{.value = as_text ? text_of(tuple.values().back()) : tuple.json()};
      if (!key.empty()) record.key = text_of(tuple[key]);
      return record;
    };

    std::optional<Stream<Tuple>> all;
    for (const YamlEntry& link : sink_inputs_[id]) {
      const StreamId from = stream_of(link);
      try {
        const Fields& fields = detail::StormAccess::graph(builder_).fields(from);
        if (!key.empty() && std::ranges::count(fields, key) == 0) {
          throw Error(fmt::format("it has no field \"{}\" for the key of sink \"{}\"", key, id));
        }
        if (as_text &&
            (fields.empty() || fields.size() != (key.empty() || key == fields.back() ? 1U : 2U))) {
          throw Error(fmt::format("sink \"{}\" takes text: one field, after any key", id));
        }
        all = all ? all->merge(builder_.stream(from)) : builder_.stream(from);
      } catch (const Error& error) {
        link.refuse(error.what());
      }
    }
    if (!all) sink.refuse(fmt::format("no stream goes to sink \"{}\"", id));

    detail::Plan& plan = detail::Access::plan(topology_);
    const auto records = all->map(to_record);
    plan.nodes.back().name = fmt::format("records for \"{}\"", id);
    records.sink(id, tine::text());
    plan.nodes.back().name = fmt::format("sink \"{}\"", id);
    plan.sinks.back().address = sink_address(sink);
  }

  const YamlEntry file_;
  const std::filesystem::path path_;
  Topology& topology_;
  TopologyBuilder builder_;
  /// By id.
  std::map<std::string, YamlEntry> entries_;
  std::map<std::string, Declarer> bolts_;
  std::map<std::string, std::string> addresses_;
  std::map<std::string, std::vector<YamlEntry>> sink_inputs_;
};

std::string variable(Topology& topology, const std::string& name) {
  const std::string prefix = "ENV-";
  if (!name.starts_with(prefix)) return topology.param<std::string>(name);
  if (const char* const value = std::getenv(name.c_str() + prefix.size())) return value;
  throw Error(fmt::format("the environment has no {}", name.substr(prefix.size())));
}

}  // namespace
}  // namespace tine::storm

namespace tine::detail {

TopologyFile read_topology_file(const std::filesystem::path& path) {
  const storm::YamlEntry file = storm::YamlEntry::load(path);
  file.allow({"name", "delivery", "config", "spouts", "bolts", "sinks", "streams"});
  const storm::YamlEntry name = file.at("name");
  if (!storm::is_plain(name.text())) name.refuse("the name " + storm::kNamingRule);
  return {name.text(), [file, path](Topology& topology) {
            const auto variables = [&](const std::string& wanted) {
              return storm::variable(topology, wanted);
            };
            storm::FileBuilder(file.with(variables), path, topology).build();
          }};
}

}  // namespace tine::detail
