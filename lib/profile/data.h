// What a Profile holds: the input of every format.

#ifndef SIGWALK_LIB_PROFILE_DATA_H_
#define SIGWALK_LIB_PROFILE_DATA_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "lib/profile/locations.h"
#include "lib/profile/samples.h"
#include "sigwalk/internal/list.h"
#include "sigwalk/profile.h"

namespace sigwalk::internal::profile {

struct Type {
  std::string name;
  std::string unit;
};

struct Data {
  explicit Data(List<SampleType> given) : default_type(given.size() - 1), samples(given.size()) {
    for (const SampleType& type : given) {
      types.push_back({std::string(type.name), std::string(type.unit)});
    }
  }

  std::vector<Type> types;  // Never empty.
  std::size_t default_type;
  std::string title;
  Type period_type;
  std::int64_t period = 0;  // 0 if there is none.
  std::chrono::system_clock::time_point start;
  std::chrono::nanoseconds duration{0};
  Locations locations;
  Samples samples;
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_DATA_H_
