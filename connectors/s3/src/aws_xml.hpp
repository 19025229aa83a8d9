#pragma once

#include <boost/property_tree/ptree_fwd.hpp>
#include <string>

namespace tine::detail {

/// Without attributes. Throws Error, saying what the text is: "not XML", "nested too deeply".
boost::property_tree::ptree read_aws_xml(std::string text);

}  // namespace tine::detail
