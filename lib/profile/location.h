// A frame, and the module that it lies in.

#ifndef SIGWALK_LIB_PROFILE_LOCATION_H_
#define SIGWALK_LIB_PROFILE_LOCATION_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace sigwalk::internal::profile {

// All addresses are those in the module's file, so processes can be merged.
struct Mapping {
  std::string path;
  std::string build_id;  // In hexadecimal.
  std::uint64_t low = 0;
  std::uint64_t high = INT64_MAX;
  std::uint64_t file_offset = 0;
  bool is_program = false;
  bool has_lines = false;  // And with them, files and inlined calls.
};

struct SourceLine {
  std::string function;     // Any bytes at all, but never empty.
  std::string system_name;  // As the file has it, so mangled.
  std::string file;
  int line = 0;
};

struct Location {
  std::size_t mapping_id = 0;  // Its index plus one, or 0 for none.
  std::uint64_t address = 0;
  std::vector<SourceLine> lines;  // Each was inlined into the next. Empty until it is named.
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_LOCATION_H_
