// What comes after the trace: StackTable, Profile, and the heap profiler that joins them.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "bench/harness/case.h"
#include "bench/harness/programs.h"
#include "bench/harness/real_programs.h"

namespace sigwalk::bench {
namespace {

Measurement measure_stack_table(const std::string& arguments) {
  Measurement result;
  std::istringstream ours = output_of(helper("table_client") + " sigwalk " + arguments);
  std::istringstream theirs = output_of(helper("table_client") + " abseil " + arguments);
  for (const std::string name : {"miss", "hit", "bytes"}) {
    ours >> result.counters[name];
    theirs >> result.counters[name + "_ratio"];
    result.counters[name + "_ratio"] = result.counters[name] / result.counters[name + "_ratio"];
  }
  result.ns = result.counters["hit"];
  return result;
}

Measurement measure_growth(const std::string& ending) {
  const auto cost = [&](const char* stacks) {
    std::pair<double, double> ns_and_kibibytes;
    output_of(helper("profile_client") + ' ' + ending + ' ' + stacks) >> ns_and_kibibytes.first >>
        ns_and_kibibytes.second;
    return ns_and_kibibytes;
  };
  const auto [small_ns, small_kibibytes] = cost("20000");
  const auto [ns, kibibytes] = cost("200000");
  return {ns,
          {{"ratio", ns / small_ns},
           {"kibibytes", kibibytes},
           {"memory_ratio", kibibytes / small_kibibytes}},
          {}};
}

class HeapFolder {
 public:
  HeapFolder() { output_of("mktemp -d") >> path_; }
  HeapFolder(const HeapFolder&) = delete;
  HeapFolder& operator=(const HeapFolder&) = delete;
  ~HeapFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(const std::string& name) const { return path_ + '/' + name; }

 private:
  std::string path_;
};

// A column of `pprof -top`, and how many of its largest are compared.
struct HeapTotals {
  const char* name;
  const char* type;
  int column;
  std::size_t top;
};

constexpr HeapTotals kHeapTotals[] = {{"own_blocks", "alloc_objects", 1, 3},
                                      {"own_bytes", "alloc_space", 1, 3},
                                      {"bytes_with_callees", "alloc_space", 4, 30}};

std::map<std::string, double> totals_in(const std::string& file, const HeapTotals& kind) {
  std::istringstream lines = output_of(
      "go tool pprof -symbolize=none -top -noinlines -unit=B -nodefraction=0 -sample_index=" +
      std::string(kind.type) + ' ' + file +
      " 2>/dev/null | awk -v column=" + std::to_string(kind.column) +
      R"( '$5 ~ /[0-9]%$/ { total = $column + 0; $1 = $2 = $3 = $4 = $5 = "";)"
      R"( printf "%.0f %s\n", total, $0 }' 2>&1)");
  std::map<std::string, double> totals;
  double total = 0;
  for (std::string name; lines >> total >> std::ws && std::getline(lines, name);)
    totals[name] = total;
  return totals;
}

// The largest difference among heaptrack's top functions, as a share of that function's total.
double worst_difference(const HeapFolder& folder, const HeapTotals& kind) {
  std::map<std::string, double> ours = totals_in(folder / "ours.*.pb.gz", kind);
  std::vector<std::pair<double, std::string>> theirs;
  for (const auto& [name, total] : totals_in(folder / "theirs.pb.gz", kind))
    theirs.emplace_back(total, name);
  if (theirs.size() < kind.top) throw std::runtime_error("heaptrack's profile is too small");
  std::sort(theirs.rbegin(), theirs.rend());
  theirs.resize(kind.top);
  double worst = 0;
  for (const auto& [total, name] : theirs)
    worst = std::max(worst, std::abs(ours[name] - total) / total);
  return worst;
}

std::string under_heap_profiler(const RealProgram& program, const HeapFolder& folder) {
  return program.with("LD_PRELOAD=" + helper("libheap_profiler.so") +
                      " HEAP_PROFILE=" + folder / "ours");
}

Measurement measure_slowdown(const RealProgram& program) {
  const HeapFolder folder;
  const double alone = ns_of_command(program.with(""));
  const double ours = ns_of_command(under_heap_profiler(program, folder));
  const double theirs = ns_of_command(program.with("heaptrack -o " + folder / "theirs") + " 2>&1");
  const double raw = ns_of_command(program.with("heaptrack --raw -o " + folder / "raw") + " 2>&1");
  return {alone, {{"ours", ours / alone}, {"heaptrack", theirs / alone}, {"raw", raw / alone}}, {}};
}

Measurement measure_agreement(const RealProgram& program) {
  const HeapFolder folder;
  const double ns = ns_of_command(under_heap_profiler(program, folder));
  output_of(program.with("heaptrack --raw -o " + folder / "theirs") + " 2>&1");
  output_of("zstd -dc " + folder / "theirs.raw.* | " + helper("heaptrack_to_pprof") + ' ' +
            folder / "theirs.pb.gz");
  Measurement result{ns, {}, {}};
  for (const HeapTotals& kind : kHeapTotals)
    result.counters[kind.name] = worst_difference(folder, kind);
  return result;
}

const Cases profile_cases([] {
  for (const std::string stacks : {"100000", "1000000"}) {
    for (const char threads : {'1', '2'}) {
      add_short_case("stack_table/" + stacks + '/' + threads,
                     [=] { return measure_stack_table(stacks + ' ' + threads); });
    }
  }
  for (const std::string ending : {".pb.gz", ".folded", ".svg"}) {
    add_short_case("profile/" + ending, [=] { return measure_growth(ending); });
  }
  for (const RealProgram& program : real_programs()) {
    add_short_case("heap/slowdown/" + program.name, [=] { return measure_slowdown(program); });
    add_isolated_case("heap/agreement/" + program.name, [=] { return measure_agreement(program); });
  }
});

}  // namespace
}  // namespace sigwalk::bench
