// Uses all that crosses the library's boundary. check.sh builds it with headers that differ from
// the library's.

#include <algorithm>
#include <cstring>
#include <iterator>

#include <sigwalk/handshake.h>
#include <sigwalk/sampler.h>

namespace {

// What lies beyond a struct is no valid option, and must stay as it is.
template <class Struct>
struct Fenced {
  Fenced() { std::fill(std::begin(fence), std::end(fence), -1); }
  [[nodiscard]] bool is_intact() const {
    return std::all_of(std::begin(fence), std::end(fence), [](int word) { return word == -1; });
  }

  Struct value;
  int fence[16];
};

bool refreshes() {
  sigwalk::UnwindTables tables;
  const sigwalk::RefreshReport report = tables.refresh();
  void* pcs[16];
  return !report.error && report.added.at(0).path.find("/client") != std::string::npos &&
         sigwalk::unwind(tables, pcs, 16).stop == sigwalk::Stop::root;
}

bool samples() {
  const Fenced<sigwalk::SamplerOptions> options;
  sigwalk::Sampler sampler;
  if (sampler.start(options.value)) return false;
  bool is_complete = false;
  while (!is_complete) {
    sampler.drain(
        [&](const sigwalk::Sample& sample) { is_complete = sample.stop == sigwalk::Stop::root; });
  }
  Fenced<sigwalk::SamplerStats> stats;
  new (&stats.value) sigwalk::SamplerStats(sampler.stats());  // In place, with no copy.
  return stats.value.samples > 0 && stats.is_intact() &&
         sampler.start({}).message() == "already started";
}

}  // namespace

int main() {
  const bool is_this_version = std::strcmp(sigwalk_version(), SIGWALK_VERSION_STRING) == 0;
  return is_this_version && refreshes() && samples() && !sigwalk::Handshake().start({}) ? 0 : 1;
}
