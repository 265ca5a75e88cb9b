// The sums of the values, for each distinct stack and set of labels.

#ifndef SIGWALK_LIB_PROFILE_SAMPLES_H_
#define SIGWALK_LIB_PROFILE_SAMPLES_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "lib/profile/interner.h"
#include "sigwalk/internal/list.h"
#include "sigwalk/profile.h"

namespace sigwalk::internal::profile {

class Samples {
 public:
  explicit Samples(std::size_t type_count) : magnitudes_(type_count) {}

  // See Profile::add() for the errors. `stack` is not empty.
  std::error_code add(List<Profile::Location> stack, NumberList values, List<Label> labels);

  [[nodiscard]] std::size_t size() const { return keys_.size(); }

  // No sum of one type's values overflows.
  [[nodiscard]] std::int64_t value(std::size_t sample, std::size_t type) const {
    return values_[sample * magnitudes_.size() + type];
  }

  // Calls visit(index) for each, innermost first.
  template <class Visit>
  void for_each_location(std::size_t sample, Visit visit) const {
    std::string_view key = keys_[sample];
    unpack<std::uint32_t>(key);
    while (!key.empty()) visit(unpack<std::uint32_t>(key));
  }

  // Their texts belong to this object.
  [[nodiscard]] std::vector<Label> labels(std::size_t sample) const;

 private:
  std::uint32_t label_set_id(List<Label> labels);

  Interner label_texts_;
  Interner label_sets_;
  Interner keys_;  // Each is the id of a set of labels, and then the locations.
  std::vector<std::int64_t> values_;
  std::vector<std::uint64_t> magnitudes_;  // For each type, the sum of its values without sign.
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_SAMPLES_H_
