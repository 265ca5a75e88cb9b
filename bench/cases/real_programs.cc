// `exact` in whole programs, with no set-up: its first trace, a trace at every malloc, and under
// ASan.

#include <chrono>
#include <cmath>
#include <sstream>
#include <stdexcept>
#include <string>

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

// Sums over a command's processes.
struct Traced {
  double traces = 0;
  double frames = 0;
  double ns = 0;
  double unproven = 0;
};

Traced trace_each_malloc(const std::string& command, const std::string& unwinder) {
  std::istringstream lines = output_of("LD_PRELOAD=" + helper("libmalloc_tracer.so") +
                                       " SIGWALK_BENCH_UNWINDER=" + unwinder + ' ' + command +
                                       " </dev/null 2>&1 >/dev/null");
  Traced sum;
  std::string word;
  for (Traced one; lines >> word >> one.traces >> one.frames >> one.ns >> one.unproven;) {
    sum = {sum.traces + one.traces, sum.frames + one.frames, sum.ns + one.ns,
           sum.unproven + one.unproven};
  }
  if (sum.traces == 0) throw Unavailable(unwinder + " took no trace");
  return {sum.traces, sum.frames / sum.traces, sum.ns / sum.traces, sum.unproven / sum.traces};
}

Measurement measure_program(const std::string& command) {
  const Traced clock = trace_each_malloc(command, "nothing");
  const Traced ours = trace_each_malloc(command, "exact");
  const Traced theirs = trace_each_malloc(command, "libunwind");
  if (std::abs(ours.frames - theirs.frames) > 0.1) throw std::runtime_error("the traces differ");
  const double ns = ours.ns - clock.ns;
  return {ns,
          {{"ratio", ns / (theirs.ns - clock.ns)},
           {"traces", ours.traces},
           {"frames", ours.frames},
           {"unproven", ours.unproven}},
          {}};
}

constexpr char kShellQueries[] =
    "CREATE TABLE t(a, b); WITH RECURSIVE ids(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM ids"
    " WHERE i < 100000) INSERT INTO t SELECT i, hex(i * 7919 % 3001) FROM ids;"
    " SELECT b, sum(a) FROM t GROUP BY b ORDER BY 2;";

// Its objects come from malloc, as they do under a heap profiler.
constexpr char kPython[] = "PYTHONMALLOC=malloc PYTHONHASHSEED=0 /usr/bin/python3 -c ";

double ns_under_asan(const std::string& environment) {
  const auto start = std::chrono::steady_clock::now();
  output_of(environment + " ASAN_OPTIONS=fast_unwind_on_malloc=0:verify_asan_link_order=0 " +
            helper("asan_client") + " 100000");
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

Measurement measure_drop_in() {
  const double ours = ns_under_asan("LD_PRELOAD=" + helper("../libsigwalk_backtrace.so"));
  return {ours, {{"ratio", ours / ns_under_asan("")}}, {}};
}

const Cases real_program_cases([] {
  add_short_case("exact/asan", measure_drop_in);
  add_case("exact/first_trace", measure_first_trace);
  add_isolated_case("exact/many_addresses", measure_many_addresses);
  const auto add_program = [](const std::string& name, const std::string& command) {
    add_short_case("exact/malloc/" + name, [=] { return measure_program(command); });
  };
  const std::string queries = std::string("'") + kShellQueries + '\'';
  add_program("sqlite3", "sqlite3 :memory: " + queries);
  add_program(
      "python3",
      kPython +
          std::string(
              "'import argparse, ast; ast.dump(ast.parse(open(argparse.__file__).read() * 3))'"));
  add_program("cc1plus", "g++ -xc++ -include regex -include iostream -fsyntax-only -");
  // The extension and SQLite are both loaded by dlopen.
  add_program(
      "python3_extension",
      kPython +
          ("'import sqlite3, sys; sqlite3.connect(\":memory:\").executescript(sys.argv[1])' " +
           queries));
});

}  // namespace
}  // namespace sigwalk::bench
