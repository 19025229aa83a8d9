#include "tine/detail/registry_client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/json.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <chrono>
#include <set>

#include "registry_call.hpp"
#include "tine/detail/in_quotes.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

namespace json = boost::json;

/// By SchemaText::Type.
constexpr std::array<std::string_view, 3> kTypeNames{"AVRO", "JSON", "PROTOBUF"};
constexpr std::size_t kMostReferences = 1000;
constexpr std::size_t kMostReferredBytes = std::size_t{32} << 20;
constexpr std::size_t kMostCached = 1000;
constexpr std::chrono::seconds kMissesKept{1};

std::string subject_path(std::string_view subject) {
  return "/subjects/" + boost::urls::encode(subject, boost::urls::unreserved_chars);
}

/// The schemas that have been fetched for one that refers to them.
struct Referred {
  std::set<std::string> paths;
  std::size_t bytes = 0;
};

class RegistryClient final : public SchemaRegistry {
 public:
  RegistryClient(std::string url, RegistryCall call)
      : url_(std::move(url)), call_(std::move(call)) {}

  std::shared_ptr<const SchemaText> find(std::uint32_t id) override {
    const std::lock_guard lock(mutex_);
    if (const auto known = by_id_.find(id); known != by_id_.end()) return known->second;
    // A run of bad records must not cost a call each.
    if (const auto now = std::chrono::steady_clock::now(); now > misses_expire_) {
      misses_.clear();
      misses_expire_ = now + kMissesKept;
    }
    const auto found =
        misses_.contains(id) ? std::nullopt : ask(fmt::format("/schemas/ids/{}", id));
    if (!found) misses_.insert(id);
    if (!found) throw Error(fmt::format("the schema registry at {} has no schema {}", url_, id));
    Referred seen;
    auto schema =
        std::make_shared<const SchemaText>(understood([&] { return schema_in(*found, seen); }));
    if (by_id_.size() == kMostCached) by_id_.clear();
    return by_id_[id] = std::move(schema);
  }

  std::vector<std::string> subjects() override {
    return understood(
        [&] { return json::value_to<std::vector<std::string>>(ask("/subjects").value()); });
  }

  std::uint32_t add(const std::string& subject, const SchemaText& schema) override {
    const std::lock_guard lock(mutex_);
    const std::pair key(subject, schema.text);
    if (const auto known = added_.find(key); known != added_.end()) return known->second;
    return added_[key] = understood([&] {
             return version_of(subject, schema, true)->at("id").to_number<std::uint32_t>();
           });
  }

  void check(const std::string& subject, const SchemaText& schema) override {
    understood([&] { check_compatible(subject, schema); });
  }

 private:
  /// A reply that is not the API's, as a proxy's may be, is no record's fault.
  template <class Read>
  std::invoke_result_t<Read> understood(Read read) {
    try {
      return read();
    } catch (const Retry&) {
      throw;
    } catch (const Error&) {
      throw;
    } catch (const std::exception&) {
      throw Retry(fmt::format("{} does not answer as a schema registry does; check the URL", url_));
    }
  }

  /// Nothing if the registry says that it has no such thing.
  std::optional<json::value> ask(const std::string& path,
                                 const std::optional<json::object>& request = {}) {
    const auto [status, body] = call_(path, request ? json::serialize(*request) : "");
    json::error_code failure;
    const json::value reply = json::parse(body, failure);
    if (status == 200 && !failure) return reply;
    const json::object* const error = reply.if_object();
    const json::value* const code = error != nullptr ? error->if_contains("error_code") : nullptr;
    // A plain 404 is for a path that is not the API's.
    if (status == 404 && code != nullptr && *code != 404) return std::nullopt;
    if (status == 401 || status == 403) {
      throw Retry(
          fmt::format("the schema registry at {} refuses the job's login for {} (HTTP {}); check "
                      "--registry-properties",
                      url_, path, status));
    }
    const json::value* const message = code != nullptr ? error->if_contains("message") : nullptr;
    const std::string said = message != nullptr && message->is_string()
                                 ? ": " + in_quotes(message->get_string().subview(0, 1000))
                                 : "";
    if (request && (status == 409 || status == 422)) {
      throw Misconfigured(
          fmt::format("the schema registry at {} refuses the sink's schema as {}, for {}{}", url_,
                      status == 409 ? "incompatible" : "invalid", path, said));
    }
    throw Retry(
        fmt::format("the schema registry at {} answers {} with HTTP {}{}", url_, path, status,
                    status == 404 ? "; see that the URL has the path of Confluent's API" : said));
  }

  /// With each schema that it refers to, unless that has been `seen`.
  SchemaText schema_in(const json::value& reply, Referred& seen) {
    SchemaText schema{.text = std::string(reply.at("schema").as_string())};
    const json::object& fields = reply.as_object();
    if (const json::value* const type = fields.if_contains("schemaType");
        type != nullptr && !type->is_null()) {
      const std::string_view name = type->as_string();
      const auto known = std::ranges::find(kTypeNames, name);
      if (known == kTypeNames.end()) {
        throw Error(fmt::format("the record's schema is of the type {}, not AVRO, JSON or PROTOBUF",
                                in_quotes(name.substr(0, 100))));
      }
      schema.type = static_cast<SchemaText::Type>(known - kTypeNames.begin());
    }
    const json::value* const references = fields.if_contains("references");
    if (references == nullptr || references->is_null() || schema.type != SchemaText::Type::avro)
      return schema;
    for (const json::value& reference : references->as_array()) {
      const std::string path =
          fmt::format("{}/versions/{}", subject_path(reference.at("subject").as_string()),
                      reference.at("version").to_number<std::int64_t>());
      if (!seen.paths.insert(path).second) continue;
      if (seen.paths.size() > kMostReferences)
        throw Error("the record's schema refers to more than 1,000 others");
      const auto found = ask(path);
      if (!found)
        throw Retry(fmt::format("the schema registry at {} lacks {}, which a schema refers to",
                                url_, path));
      if ((seen.bytes += json::serialize(*found).size()) > kMostReferredBytes)
        throw Error("the record's schema refers to others of more than 32 MiB in all");
      schema.imports.push_back(schema_in(*found, seen));
    }
    return schema;
  }

  /// Nothing if it has an import that is not registered. With `registers`, each is.
  std::optional<json::object> request_for(const SchemaText& schema, bool registers) {
    json::array references;
    for (const SchemaText& import : schema.imports) {
      const auto version = version_of(import.name, import, registers);
      if (!version) {
        check_compatible(import.name, import);
        return std::nullopt;
      }
      references.push_back(
          {{"name", import.name}, {"subject", import.name}, {"version", version->at("version")}});
    }
    return json::object{{"schemaType", kTypeNames.at(static_cast<std::size_t>(schema.type))},
                        {"schema", schema.text},
                        {"references", references}};
  }

  /// It looks first, so a job needs no right to write once its schema is there.
  std::optional<json::value> version_of(const std::string& subject, const SchemaText& schema,
                                        bool registers) {
    const auto request = request_for(schema, registers);
    auto version = request ? ask(subject_path(subject), request) : std::nullopt;
    if (version || !registers) return version;
    // This gives the clearer refusal.
    check_compatible(subject, schema);
    ask(subject_path(subject) + "/versions", request);
    return ask(subject_path(subject), request).value();
  }

  void check_compatible(const std::string& subject, const SchemaText& schema) {
    const auto request = request_for(schema, false);
    if (!request || ask(subject_path(subject), request)) return;
    // The first goes by the subject's level, which may be transitive. Older registries lack it.
    const std::string versions = "/compatibility" + subject_path(subject) + "/versions";
    const long status = call_(versions, json::serialize(*request)).status;
    const auto verdict = ask(
        versions + (status == 404 || status == 405 ? "/latest" : "") + "?verbose=true", request);
    if (!verdict || verdict->at("is_compatible").as_bool()) return;
    const json::value* const messages = verdict->as_object().if_contains("messages");
    throw Misconfigured(fmt::format(
        "the schema registry at {} refuses the sink's schema as incompatible with the subject "
        "{}{:.1000}. Each new field needs a default. The sink's schema is {:.4000}",
        url_, subject, messages != nullptr ? ": " + json::serialize(*messages) : "", schema.text));
  }

  std::string url_;
  RegistryCall call_;
  /// Threads that want one schema make one call.
  std::mutex mutex_;
  std::map<std::uint32_t, std::shared_ptr<const SchemaText>> by_id_;
  std::set<std::uint32_t> misses_;
  std::chrono::steady_clock::time_point misses_expire_;
  /// By subject and text.
  std::map<std::pair<std::string, std::string>, std::uint32_t> added_;
};

}  // namespace

std::shared_ptr<SchemaRegistry> registry_on(std::string url, RegistryCall call) {
  return std::make_shared<RegistryClient>(std::move(url), std::move(call));
}

std::shared_ptr<SchemaRegistry> registry_client(const std::string& url,
                                                const std::filesystem::path& properties) {
  const auto http = std::make_shared<RegistryHttp>(url, properties);
  return registry_on(http->url(), std::bind_front(&RegistryHttp::call, http));
}

}  // namespace tine::detail
