// Proof that a case runs the code that it names.

#ifndef SIGWALK_BENCH_HARNESS_ORIGIN_H_
#define SIGWALK_BENCH_HARNESS_ORIGIN_H_

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace sigwalk::bench {

// Throws unless `function` lies in a file whose name holds `library`.
template <class Function>
void require_origin(Function* function, const std::string& library) {
  Dl_info info{};
  const bool found = dladdr(reinterpret_cast<void*>(function), &info) != 0;
  const std::string path = found ? info.dli_fname : "no file";
  if (path.find(library, path.rfind('/') + 1) == std::string::npos) {
    throw std::runtime_error("expected code from " + library + ", found it in " + path);
  }
}

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_ORIGIN_H_
