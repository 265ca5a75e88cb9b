// Users' bytes as the text of an XML element.

#ifndef SIGWALK_LIB_PROFILE_XML_TEXT_H_
#define SIGWALK_LIB_PROFILE_XML_TEXT_H_

#include <cstddef>
#include <string>
#include <string_view>

namespace sigwalk::internal::profile {

// One line, with no markup in it.
std::string xml_text(std::string_view bytes);

// Cuts a result of xml_text() to `limit` bytes, if it has more, of which the last three are an
// ellipsis.
std::string shortened(std::string_view xml, std::size_t limit);

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_XML_TEXT_H_
