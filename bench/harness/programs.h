// Runs the programs that are built beside the benchmark, and others.

#ifndef SIGWALK_BENCH_HARNESS_PROGRAMS_H_
#define SIGWALK_BENCH_HARNESS_PROGRAMS_H_

#include <array>
#include <cstdio>
#include <filesystem>
#include <sstream>
#include <stdexcept>
#include <string>

#include "bench/harness/case.h"
#include "bench/harness/rounds.h"

namespace sigwalk::bench {

// Its path, quoted for the shell.
inline std::string helper(const std::string& name) {
  const auto path = std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
  if (!exists(path)) throw Unavailable("only CMake builds " + name);
  return '\'' + path.string() + '\'';
}

inline std::istringstream output_of(const std::string& command) {
  std::FILE* const pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) throw std::runtime_error("could not start a shell");
  std::string text;
  for (std::array<char, 256> line{}; std::fgets(line.data(), line.size(), pipe) != nullptr;)
    text += line.data();
  if (pclose(pipe) != 0) throw std::runtime_error("a program failed: " + text);
  return std::istringstream(text);
}

inline double ns_of_command(const std::string& command) {
  const double start = now_ns();
  output_of(command);
  return now_ns() - start;
}

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_PROGRAMS_H_
