#ifndef SIGWALK_BENCH_HARNESS_CHILD_PROCESS_H_
#define SIGWALK_BENCH_HARNESS_CHILD_PROCESS_H_

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>
#include <memory>
#include <stdexcept>

#include "bench/harness/case.h"

namespace sigwalk::bench {

// Calls `measure` in a forked child, and returns or throws what it did. The child's
// standard error is dropped: gperftools reports there.
inline Measurement measure_in_child(const std::function<Measurement()>& measure) {
  constexpr int kUnavailable = 77;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> owner(std::tmpfile(), std::fclose);
  std::FILE* const file = owner.get();
  const pid_t child = file != nullptr ? fork() : -1;
  if (child < 0) throw std::runtime_error("could not start a child");
  if (child == 0) {
    close(STDERR_FILENO);
    int status = 0;
    try {
      const Measurement result = measure();
      std::fprintf(file, "%s\n%a\n", result.label.c_str(), result.ns);
      for (const auto& [name, value] : result.counters) {
        std::fprintf(file, "%s %a\n", name.c_str(), value);
      }
    } catch (const std::exception& failure) {
      std::fputs(failure.what(), file);
      status = dynamic_cast<const Unavailable*>(&failure) != nullptr ? kUnavailable : 1;
    }
    std::fflush(file);
    _exit(status);
  }

  int status = -1;
  waitpid(child, &status, 0);
  std::rewind(file);
  char text[256] = "";
  Measurement result;
  if (std::fscanf(file, "%255[^\n]", text) == 1) result.label = text;
  if (status == W_EXITCODE(kUnavailable, 0)) throw Unavailable(result.label);
  if (status != 0 || std::fscanf(file, "%la", &result.ns) != 1) {
    throw std::runtime_error(result.label.empty() ? "the child died" : result.label);
  }
  for (double value = 0; std::fscanf(file, "%255s %la", text, &value) == 2;) {
    result.counters[text] = value;
  }
  return result;
}

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_CHILD_PROCESS_H_
