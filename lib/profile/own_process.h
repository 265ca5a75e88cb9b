// From an address in this process to a module's file, and the address there.

#ifndef SIGWALK_LIB_PROFILE_OWN_PROCESS_H_
#define SIGWALK_LIB_PROFILE_OWN_PROCESS_H_

#include <cstddef>
#include <unordered_map>
#include <vector>

#include "lib/profile/locations.h"
#include "sigwalk/internal/address.h"
#include "sigwalk/profile.h"
#include "sigwalk/stack_view.h"

namespace sigwalk::internal::profile {

class OwnProcess {
 public:
  explicit OwnProcess(Locations& locations) : locations_(locations) {}

  std::vector<Profile::Location> locate(StackView stack);

 private:
  struct Loaded {
    Address code_low;
    Address code_high;
    Address load_bias;
    std::size_t mapping_id;
  };

  // False if no module has code there.
  bool find(Address instruction, Loaded& loaded);

  Locations& locations_;
  // FRESH: by the alias of a module's first address, so a successor in its place is not found.
  std::unordered_map<Address, std::size_t> mapping_ids_;
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_OWN_PROCESS_H_
