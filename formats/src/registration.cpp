#include "tine/detail/registration.hpp"

#include <fmt/core.h>

#include <boost/endian/conversion.hpp>

#include "tine/detail/bytes.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/wording.hpp"
#include "tine/error.hpp"

namespace tine::detail {

struct Registration::Shared {
  static constexpr std::string_view kValue = "-value";

  std::string subject_of(std::string_view chosen) const {
    if (subject == Subject::record) return schema.name;
    const std::string topic(chosen.empty() ? binding.topic : chosen);
    return subject == Subject::topic ? topic + std::string(kValue) : topic + "-" + schema.name;
  }

  /// Where each record chooses its topic, those that the registry has already.
  std::vector<std::string> known_subjects() const {
    if (subject == Subject::record || !binding.topic.empty()) return {subject_of({})};
    const std::string ending = subject_of({});
    std::vector<std::string> found = binding.registry->subjects();
    std::erase_if(found, [&](const std::string& name) {
      return !name.ends_with(ending) ||
             !binding.takes_topic(name.substr(0, name.size() - ending.size()));
    });
    return found;
  }

  SchemaText schema;
  Subject subject;
  SinkBinding binding;
};

Registration::Registration(SchemaText schema, Subject subject)
    : shared_(std::make_shared<Shared>(Shared{std::move(schema), subject})) {}

void Registration::connect(const SinkBinding& binding) const {
  if (!binding.takes_bytes) {
    throw Error(fmt::format(
        "its format frames records for a schema registry, which only Kafka can hold; bind it to "
        "kafka://HOST:PORT/TOPIC, or write {}",
        worded("tine::json()", "format = 'json'")));
  }
  if (!binding.registry) throw Error("its format registers a schema; add --schema-registry URL");
  shared_->binding = binding;
  try {
    for (const std::string& subject : shared_->known_subjects()) {
      if (binding.only_checks || binding.topic.empty()) {
        binding.registry->check(subject, shared_->schema);
      } else {
        binding.registry->add(subject, shared_->schema);
      }
    }
  } catch (const Retry& away) {
    if (binding.only_checks) throw Error(away.what());
    log_warning(fmt::format("{}; output will wait for it", away.what()));
  }
}

void Registration::write_frame(std::string_view topic, std::string& out) {
  auto found = frames_.find(topic);
  if (found == frames_.end()) {
    const Shared& shared = *shared_;
    if (!shared.binding.registry) throw Misconfigured("its format needs --schema-registry URL");
    std::string frame;
    put_frame(shared.binding.registry->add(
                  shared.subject_of(shared.binding.topic.empty() ? topic : ""), shared.schema),
              frame);
    found = frames_.emplace(topic, std::move(frame)).first;
  }
  out += found->second;
}

std::optional<std::uint32_t> framed_id(std::string_view bytes) {
  if (bytes.size() < kFrameBytes || bytes.front() != '\0') return std::nullopt;
  return boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(&bytes[1]));
}

void put_frame(std::uint32_t id, std::string& out) {
  put_raw(out += '\0', boost::endian::native_to_big(id));
}

}  // namespace tine::detail
