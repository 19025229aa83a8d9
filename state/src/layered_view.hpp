#pragma once

#include "generation.hpp"
#include "tables.hpp"

namespace tine::detail {

/// The tables under the generations revealed since, newest first, as far as `txid`.
std::shared_ptr<const View> layered_view(std::shared_ptr<const TablesSnapshot> tables,
                                         std::vector<std::shared_ptr<const Generation>> generations,
                                         TxId txid);

}  // namespace tine::detail
