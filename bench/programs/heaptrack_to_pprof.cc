// Turns heaptrack's raw record into pprof, so that one tool can list it and the example's profile.
//
//   heaptrack_to_pprof OUTPUT <RECORD
//
// Each line is a letter and hexadecimal numbers:
//
//   x SIZE PATH                  the program
//   m SIZE PATH BIAS [LOW SIZE]  a module and its segments; the path "x" is the program
//   t INSTRUCTION CALLER         a frame; they are numbered from 1
//   + SIZE FRAME BLOCK           an allocation
//   - BLOCK                      its end

#include <cstdint>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

#include <sigwalk/profile.h>

namespace {

using sigwalk::Profile;

class Record {
 public:
  void read(const std::string& line) {
    std::istringstream words(line);
    char kind = 0;
    std::uint64_t first = 0;
    words >> kind >> std::hex >> first;
    if (kind == 'x') words >> program_;
    if (kind == 'm') add_module(words);
    if (kind == 't') add_frame(first, number(words));
    if (kind == '+') {
      const Block block{number(words), static_cast<std::int64_t>(first)};
      live_[number(words)] = block;
      frames_.at(block.frame).bytes += block.bytes;
      ++frames_[block.frame].blocks;
    }
    if (kind == '-') live_.erase(first);
  }

  std::error_code write(const char* path) {
    for (const auto& [address, block] : live_) frames_[block.frame].live_bytes += block.bytes;
    for (const Frame& leaf : frames_) {
      if (leaf.blocks == 0) continue;
      std::vector<Profile::Location> stack;
      for (const Frame* frame = &leaf; frame != frames_.data();
           frame = &frames_.at(frame->caller)) {
        stack.push_back(frame->location);
      }
      if (auto error = profile_.add_locations(stack, {leaf.blocks, leaf.bytes, leaf.live_bytes}))
        return error;
    }
    return profile_.write(path);
  }

 private:
  struct Frame {
    Profile::Location location;
    std::uint64_t caller;
    std::int64_t blocks, bytes, live_bytes;
  };
  struct Block {
    std::uint64_t frame;
    std::int64_t bytes;
  };
  struct Module {
    std::string path;
    std::uint64_t bias;
  };

  static std::uint64_t number(std::istream& words) {
    std::uint64_t value = 0;
    words >> value;
    return value;
  }

  void add_module(std::istream& words) {
    Module module;
    words >> module.path >> module.bias;
    if (module.path == "x") module.path = program_;
    for (std::uint64_t low = 0, size = 0; words >> low >> size;)
      by_end_[module.bias + low + size] = module;
  }

  void add_frame(std::uint64_t instruction, std::uint64_t caller) {
    const auto found = by_end_.upper_bound(instruction);
    const Module module = found != by_end_.end() ? found->second : Module();
    frames_.push_back(
        {profile_.locate_in_file(module.path, {}, instruction - module.bias), caller, 0, 0, 0});
  }

  Profile profile_{
      {{"alloc_objects", "count"}, {"alloc_space", "bytes"}, {"inuse_space", "bytes"}}};
  std::string program_;
  std::map<std::uint64_t, Module> by_end_;  // Of each segment.
  std::vector<Frame> frames_{1};
  std::unordered_map<std::uint64_t, Block> live_;
};

}  // namespace

int main(int argc, char** argv) {
  Record record;
  for (std::string line; std::getline(std::cin, line);) record.read(line);
  return argc == 2 && !record.write(argv[1]) ? 0 : 1;
}
