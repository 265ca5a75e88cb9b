// The distinct stacks of a report, each stored once.

#ifndef SIGWALK_LIB_CRASH_STACK_GROUPS_H_
#define SIGWALK_LIB_CRASH_STACK_GROUPS_H_

#include <algorithm>
#include <cstddef>
#include <iterator>

#include "lib/crash/folded_trace.h"
#include "lib/crash/other_threads.h"

namespace sigwalk::internal {

struct StackGroup {
  const TraceLine* begin;
  const TraceLine* end;
  const char* stop;  // One of a few constants, so equal texts have equal addresses.
  OtherThreads::Sight sight;
};

// All zeros is empty.
class StackGroups {
 public:
  void clear() noexcept { size_ = used_lines_ = 0; }

  // Returns the stored one that equals `group`. Once the room is used up, new stacks are cut.
  const StackGroup* add(StackGroup group) noexcept {
    const StackGroup* const same = std::find_if(begin(), end(), [&](const StackGroup& other) {
      return other.stop == group.stop && other.sight == group.sight &&
             std::equal(other.begin, other.end, group.begin, group.end);
    });
    if (same != end()) return same;
    const std::size_t room = std::size(lines_) - used_lines_;
    if (static_cast<std::size_t>(group.end - group.begin) > room) {
      group.end = group.begin + room;
      group.stop = to_string(Stop::buffer_full);
    }
    TraceLine* const first = lines_ + used_lines_;
    group.end = std::copy(group.begin, group.end, first);
    group.begin = first;
    used_lines_ = static_cast<std::size_t>(group.end - lines_);
    groups_[size_] = group;
    return &groups_[size_++];
  }

  [[nodiscard]] const StackGroup* begin() const noexcept { return groups_; }
  [[nodiscard]] const StackGroup* end() const noexcept { return groups_ + size_; }

 private:
  std::size_t size_;
  std::size_t used_lines_;
  StackGroup groups_[OtherThreads::kCapacity];
  TraceLine lines_[32768];
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_CRASH_STACK_GROUPS_H_
