// What a flame graph's search needs and its boxes do not show: the names of merged frames, and the
// whole of shortened names.

#ifndef SIGWALK_LIB_PROFILE_FLAME_INDEX_H_
#define SIGWALK_LIB_PROFILE_FLAME_INDEX_H_

#include <cstddef>
#include <string>
#include <vector>

#include "lib/profile/flame_layout.h"
#include "lib/profile/named_stacks.h"

namespace sigwalk::internal::profile {

inline constexpr std::size_t kLeastIndexPerBox = 40;

// Returns three <metadata> elements, with a record on each line. Boxes and names count from 0.
//
//   names       A name.
//   shortened   BOX NAME: the whole name of a box.
//   merged      BOX VALUE NAME...: so much of a box is in merged callees that have these names.
//
// `xml_names` is named.names as XML text, and the boxes show `name_limit` bytes of each. To stay
// within `size_limit`, tags aside, it writes "?" for the names that do not fit. That limit must
// allow kLeastIndexPerBox for each box.
std::string search_index_of(const NamedStacks& named, const std::vector<std::string>& xml_names,
                            const std::vector<Box>& boxes, std::size_t name_limit,
                            std::size_t size_limit);

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_FLAME_INDEX_H_
