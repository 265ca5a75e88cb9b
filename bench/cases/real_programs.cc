// `exact` in whole programs, with no set-up: its first trace, a trace at every malloc, and under
// ASan.

#include "bench/harness/real_programs.h"

#include <cmath>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/harness/case.h"
#include "bench/harness/programs.h"

namespace sigwalk::bench {
namespace {

struct Cost {
  double count = 0;
  double ns = 0;
  double kibibytes = 0;
};

Cost cost_under_llvm(const std::string& mode) {
  Cost cost;
  output_of(helper("llvm_client") + ' ' + mode) >> cost.count >> cost.ns >> cost.kibibytes;
  return cost;
}

Measurement measure_first_trace() {
  const Cost ours = cost_under_llvm("exact");
  const Cost libgcc = cost_under_llvm("libgcc");
  if (ours.count == 0 || ours.count != libgcc.count) throw std::runtime_error("the traces differ");
  return {ours.ns,
          {{"ratio", ours.ns / libgcc.ns},
           {"kibibytes", ours.kibibytes},
           {"reference_kibibytes", libgcc.kibibytes}},
          {}};
}

Measurement measure_many_addresses() {
  const Cost cost = cost_under_llvm("many");
  return {cost.ns, {{"kibibytes", cost.kibibytes}}, {}};
}

// The means of one run.
struct Traced {
  double traces = 0;
  double frames = 0;
  double ns = 0;
  double unproven = 0;
};

Traced trace_each_malloc(const RealProgram& program, const std::string& unwinder) {
  const std::string variables =
      "LD_PRELOAD=" + helper("libmalloc_tracer.so") + " SIGWALK_BENCH_UNWINDER=" + unwinder;
  Traced sum;
  std::string word;
  output_of(program.with(variables) + " 2>&1 >/dev/null") >> word >> sum.traces >> sum.frames >>
      sum.ns >> sum.unproven;
  if (sum.traces == 0) throw Unavailable(unwinder + " took no trace");
  return {sum.traces, sum.frames / sum.traces, sum.ns / sum.traces, sum.unproven / sum.traces};
}

Measurement measure_program(const RealProgram& program) {
  const Traced clock = trace_each_malloc(program, "nothing");
  const Traced ours = trace_each_malloc(program, "exact");
  const Traced theirs = trace_each_malloc(program, "libunwind");
  const Traced cached = trace_each_malloc(program, "cache");
  if (std::abs(ours.frames - theirs.frames) + std::abs(ours.frames - cached.frames) > 0.1) {
    throw std::runtime_error("the traces differ");
  }
  const double ns = ours.ns - clock.ns;
  const double cached_ns = cached.ns - clock.ns;
  return {ns,
          {{"ratio", ns / (theirs.ns - clock.ns)},
           {"cached_ns", cached_ns},
           {"cached_ratio", cached_ns / (theirs.ns - clock.ns)},
           {"cached_share", cached_ns / ns},
           {"traces", ours.traces},
           {"frames", ours.frames},
           {"unproven", ours.unproven}},
          {}};
}

double ns_under_asan(const std::string& environment) {
  return ns_of_command(environment +
                       " ASAN_OPTIONS=fast_unwind_on_malloc=0:verify_asan_link_order=0 " +
                       helper("asan_client") + " 100000");
}

Measurement measure_drop_in() {
  const double ours = ns_under_asan("LD_PRELOAD=" + helper("../libsigwalk_backtrace.so"));
  return {ours, {{"ratio", ours / ns_under_asan("")}}, {}};
}

const Cases real_program_cases([] {
  add_short_case("exact/asan", measure_drop_in);
  add_case("exact/first_trace", measure_first_trace);
  add_isolated_case("exact/many_addresses", measure_many_addresses);
  std::vector<RealProgram> programs = real_programs();
  // The extension and SQLite are both loaded by dlopen.
  programs.push_back({"python3_extension",
                      std::string("/usr/bin/python3 -c 'import sqlite3, sys;"
                                  " sqlite3.connect(\":memory:\").executescript(sys.argv[1])' ") +
                          kShellQueries});
  for (const RealProgram& program : programs) {
    add_case("exact/malloc/" + program.name, [=] { return measure_program(program); });
  }
});

}  // namespace
}  // namespace sigwalk::bench
