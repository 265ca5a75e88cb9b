#include "bench/harness/walks.h"

#include <optional>

#include "bench/harness/system_call_counter.h"

namespace sigwalk::bench {
namespace {

std::optional<double> system_calls_per_walk(CallChain& chain, const Walks& walks) {
  if (!clock_makes_no_system_call()) return std::nullopt;
  const bool is_first = walks.condition == Condition::first;
  const std::size_t counted_walks = is_first ? 1 : 4;
  std::optional<std::size_t> calls;
  chain.run([&] {
    const SystemCallCounter counter;
    if (counter.in_child()) {
      // Volatile keeps this one call site: a second would be new to a cache of pcs.
      for (volatile int warm_ups = is_first ? 0 : 1; warm_ups >= 0; warm_ups = warm_ups - 1) {
        if (warm_ups == 0) SystemCallCounter::start();
        chain.time_walks(walks.subject, counted_walks);
      }
      SystemCallCounter::finish();
    }
    calls = counter.wait();
  });
  if (!calls) return std::nullopt;
  return static_cast<double>(*calls) / static_cast<double>(counted_walks);
}

}  // namespace

Measurement measure_walks(const Walks& walks) {
  CallChain chain(walks.depth, walks.host, walks.frame_pointers);
  Rounds rounds(walks.condition);
  const auto unwinder = [&] { return rounds.is_reference() ? walks.reference : walks.subject; };
  if (walks.condition == Condition::first) {
    while (rounds.next()) chain.run([&] { rounds.record(chain.time_walks(unwinder(), 1)); });
  } else {
    chain.run([&] {
      while (rounds.next()) rounds.record(chain.time_walks(unwinder(), rounds.calls()));
    });
  }
  Measurement measurement = rounds.result();
  measurement.counters["frame_bytes"] = chain.mean_frame_size();
  if (const auto calls = system_calls_per_walk(chain, walks)) {
    measurement.counters["system_calls"] = *calls;
  }
  return measurement;
}

void add_walks(const std::string& prefix, const Walks& walks, void (*prepare)()) {
  add_case(prefix + "/" + name_of(walks.condition) + "/" + std::to_string(walks.depth), [=] {
    if (prepare != nullptr) prepare();
    return measure_walks(walks);
  });
}

}  // namespace sigwalk::bench
