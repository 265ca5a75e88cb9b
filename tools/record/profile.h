// What was recorded, with names: the input of every format.

#ifndef SIGWALK_TOOLS_RECORD_PROFILE_H_
#define SIGWALK_TOOLS_RECORD_PROFILE_H_

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace sigwalk::tool {

// All addresses are those in the module's file, so processes can be merged.
struct Mapping {
  std::string path;
  std::string build_id;  // In hexadecimal.
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  std::uint64_t file_offset = 0;
};

struct SourceLine {
  std::string function;  // Any bytes at all, but never empty.
  std::string file;
  int line = 0;
};

struct Location {
  std::size_t mapping_id = 0;  // Its index plus one, or 0 for none.
  std::uint64_t address = 0;
  std::vector<SourceLine> lines;  // Each was inlined into the next. Never empty.
};

struct Tally {
  std::uint64_t samples = 0;
  std::chrono::nanoseconds time{0};

  Tally& operator+=(const Tally& other) {
    samples += other.samples;
    time += other.time;
    return *this;
  }
};

struct Stack {
  std::vector<std::uint32_t> locations;  // Indices, innermost first. Never empty.
  Tally tally;
};

struct Profile {
  std::string command;
  std::chrono::nanoseconds period{0};
  std::vector<Mapping> mappings;
  std::vector<Location> locations;
  std::vector<Stack> stacks;

  Tally total;
  std::uint64_t complete = 0;  // Samples that reach their thread's first frame.
  std::uint64_t cut = 0;       // Samples that were too deep.
  std::uint64_t dropped = 0;
  std::uint64_t samplers_started = 0;
  std::uint64_t samplers_failed = 0;
  std::chrono::nanoseconds cpu_time{0};  // Sampled or not.
};

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_PROFILE_H_
