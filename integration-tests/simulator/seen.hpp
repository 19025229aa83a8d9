#pragma once

#include <array>
#include <boost/describe/enum.hpp>
#include <boost/describe/enumerators.hpp>
#include <boost/mp11/list.hpp>
#include <cstdint>

namespace tine::simulator {

/// The faults and recoveries that a long enough series of runs must reach.
BOOST_DEFINE_ENUM_CLASS(Seen, session_lost, disk_lost, message_lost, message_late, message_repeated,
                        notice_late, write_lost, write_landed_unanswered, write_landed_late,
                        write_fenced, rival_wrote, takeover, append_lost, append_landed_unanswered,
                        append_landed_late, append_landed_twice, zombie_appended, delta_in_frames,
                        log_trimmed, snapshot_deleted, disk_reused, restored_from_log,
                        restored_from_snapshot, restored_from_origin, restored_too_late,
                        rolled_forward, batch_failed, batch_too_large, batch_cancelled,
                        record_diverted, partition_found, sink_away, sink_skipped_repeat,
                        zombie_published, rescaled_up, rescaled_down, crash_while_draining,
                        long_history_pruned, query_answered, query_retried, query_waited_for_offset,
                        ended_caught_up, ended_by_failure, evicted, origin_replayed, copy_adopted,
                        store_away, snapshot_renewed, upgraded, upgraded_by_force, upgrade_undone)

using Tally = std::array<std::uint64_t,
                         boost::mp11::mp_size<boost::describe::describe_enumerators<Seen>>::value>;

}  // namespace tine::simulator
