// Numbers the distinct sets of labels. There may be one for each thread of a long build, so they
// are packed tightly.

#ifndef SIGWALK_LIB_PROFILE_LABEL_SETS_H_
#define SIGWALK_LIB_PROFILE_LABEL_SETS_H_

#include <cstdint>
#include <vector>

#include "lib/profile/interner.h"
#include "sigwalk/internal/list.h"
#include "sigwalk/profile.h"

namespace sigwalk::internal::profile {

class LabelSets {
 public:
  // The order of the labels makes no difference.
  std::uint32_t intern(List<Label> labels);

  // Their texts belong to this object.
  std::vector<Label> operator[](std::uint32_t id) const;

 private:
  StringInterner texts_;
  // As varints, each label is its key's id, its text's or unit's id, whether it has a number, and
  // then any number.
  StringInterner sets_;
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_LABEL_SETS_H_
