#pragma once

#include "admin.hpp"

// The topics that Tine keeps for itself: what it asks of each, and how they come to be.
namespace tine::detail::kafka {

/// As safe as the safest of the `outputs`, so that it stalls and loses no sooner than they do.
NewTopic wanted_cursor_topic(Client& client, const std::string& name, const Layout& outputs,
                             const Patience& patience);
/// With three replicas if the cluster has that many brokers, whether or not all are up.
NewTopic wanted_log_topic(Client& client, const std::string& name, int slots,
                          const Patience& patience);

/// Why a delta log with these settings could lose or refuse frames, or nothing. A setting that is
/// not listed is one that the service has no use for.
std::optional<std::string> objection_to_log(const Properties& settings, int replicas);

/// Does nothing if it exists. It does without the settings that managed services fix themselves,
/// if the cluster refuses them, so check those that it ends up with.
void create_own_topic(Client& client, const NewTopic& topic, Intent intent,
                      const Patience& patience);

}  // namespace tine::detail::kafka
