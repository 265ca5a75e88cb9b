// symbolize() against absl::Symbolize, each in a fresh process.

#include <array>
#include <string>

#include "bench/harness/case.h"
#include "bench/harness/programs.h"

namespace sigwalk::bench {
namespace {

// As bench/programs/name_client.cc prints them.
std::array<double, 3> times_of(const std::string& library, const std::string& module) {
  std::array<double, 3> ns{};
  output_of(helper("name_client_" + module) + ' ' + library + ' ' + module) >> ns[0] >> ns[1] >>
      ns[2];
  return ns;
}

Measurement measure_names(const std::string& module) {
  const auto [first, fresh, repeated] = times_of("sigwalk", module);
  const std::array<double, 3> abseil = times_of("abseil", module);
  return {first,
          {{"first_ns", first},
           {"new_ns", fresh},
           {"repeated_ns", repeated},
           {"first_ratio", first / abseil[0]},
           {"new_ratio", fresh / abseil[1]},
           {"repeated_ratio", repeated / abseil[2]}},
          {}};
}

const Cases name_cases([] {
  for (const std::string module : {"program", "llvm"})
    add_case("names/" + module, [=] { return measure_names(module); });
});

}  // namespace
}  // namespace sigwalk::bench
