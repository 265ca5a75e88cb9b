// The sums of the values, for each distinct stack and set of labels.

#ifndef SIGWALK_LIB_PROFILE_SAMPLES_H_
#define SIGWALK_LIB_PROFILE_SAMPLES_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <string_view>
#include <system_error>
#include <vector>

#include "lib/profile/interner.h"
#include "lib/profile/label_sets.h"
#include "sigwalk/internal/list.h"
#include "sigwalk/profile.h"

namespace sigwalk::internal::profile {

// A sample is a pair of a stack and a set of labels, each of which is stored once.
class Samples {
 public:
  explicit Samples(std::size_t type_count) : magnitudes_(type_count) {}

  // See Profile::add() for the errors. `stack` is not empty.
  std::error_code add(List<Profile::Location> stack, NumberList values, List<Label> labels);

  [[nodiscard]] std::size_t size() const { return pairs_.size(); }

  // No sum of one type's values overflows.
  [[nodiscard]] std::int64_t value(std::size_t sample, std::size_t type) const {
    return values_[sample * magnitudes_.size() + type];
  }

  // Their texts belong to this object.
  [[nodiscard]] std::vector<Label> labels(std::size_t sample) const {
    return label_sets_[static_cast<std::uint32_t>(pairs_[sample])];
  }

  [[nodiscard]] std::size_t stack_of(std::size_t sample) const { return pairs_[sample] >> 32; }

  // A failed add() may leave a stack that no sample has.
  [[nodiscard]] std::size_t stack_count() const { return stacks_.size(); }

  // Calls visit(index) for each, innermost first.
  template <class Visit>
  void for_each_location(std::size_t stack, Visit visit) const {
    std::uint32_t index = 0;
    static_assert(sizeof index == sizeof(Profile::Location));
    for (std::string_view rest = stacks_[stack]; !rest.empty(); rest.remove_prefix(sizeof index)) {
      std::memcpy(&index, rest.data(), sizeof index);
      visit(index);
    }
  }

 private:
  StringInterner stacks_;  // The bytes of their locations.
  LabelSets label_sets_;
  Interner<std::uint64_t> pairs_;    // A stack's id in the high half, and a label set's in the low.
  std::deque<std::int64_t> values_;  // A row for each sample, and perhaps a spare one of zeros.
  std::vector<std::uint64_t> magnitudes_;  // For each type, the sum of its values without sign.
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_SAMPLES_H_
