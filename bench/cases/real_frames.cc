// The mean frame of a real program: SQLite, sampled by a timer and walked by rules.

#include <sqlite3.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <iterator>
#include <stdexcept>

#include <sigwalk/exact.h>

#include "bench/harness/case.h"
#include "bench/harness/rounds.h"

namespace sigwalk::bench {
namespace {

constexpr long kSamplePeriodNs = 100'000;

constexpr char kQueries[] = R"(
  CREATE TABLE orders(id INTEGER PRIMARY KEY, customer TEXT, amount REAL);
  WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 10000)
    INSERT INTO orders SELECT id, printf('customer %d', id * 7919 % 3001), id % 977 FROM ids;
  CREATE INDEX by_customer ON orders(customer);
  SELECT customer, sum(amount) FROM orders GROUP BY customer ORDER BY 2 DESC;
  SELECT count(*) FROM orders a JOIN orders b USING (customer) WHERE a.amount > b.amount;
  UPDATE orders SET amount = amount * 1.1 WHERE customer LIKE '%7';
  DELETE FROM orders WHERE id % 3 = 0;
)";

// Sums over the samples, of SQLite's frames and libc's under them.
struct Samples {
  std::uintptr_t stack_base = 0;
  std::size_t outer_frames = 0;
  std::size_t complete = 0;
  std::size_t incomplete = 0;
  std::size_t frames = 0;
  std::size_t bytes = 0;
};

void take_sample(int, siginfo_t* info, void* untyped_context) {
  Samples& samples = *static_cast<Samples*>(info->si_value.sival_ptr);
  const auto& context = *static_cast<const ucontext_t*>(untyped_context);
  void* pcs[256];
  const Trace trace = sigwalk::unwind(exact, context, pcs, std::size(pcs));
  if (trace.stop != Stop::root) {
    ++samples.incomplete;
    return;
  }
  ++samples.complete;
  samples.frames += trace.depth - samples.outer_frames;
  samples.bytes += samples.stack_base - internal::arch::registers_of(context).sp;
}

// Samples the calling thread. A timer on CPU time would be bound to the kernel's tick.
class Sampling {
 public:
  explicit Sampling(Samples& samples) {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGPROF;
    event.sigev_value.sival_ptr = &samples;
    event._sigev_un._tid = gettid();
    if (timer_create(CLOCK_MONOTONIC, &event, &timer_) != 0) throw Unavailable("no timers");
    struct sigaction action {};
    action.sa_sigaction = take_sample;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(SIGPROF, &action, &previous_);
    const itimerspec period{{0, kSamplePeriodNs}, {0, kSamplePeriodNs}};
    timer_settime(timer_, 0, &period, nullptr);
  }
  Sampling(const Sampling&) = delete;
  Sampling& operator=(const Sampling&) = delete;
  ~Sampling() {
    timer_delete(timer_);
    sigaction(SIGPROF, &previous_, nullptr);
  }

 private:
  timer_t timer_{};
  struct sigaction previous_ {};
};

// Leaves the caller's frame, and all outside it, out of the sums.
[[gnu::noinline]] void mark_base(Samples& samples) {
  samples.stack_base = reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa());
  samples.outer_frames = sigwalk::walk(exact, [](const Frame&) {}).depth - 1;
}

bool run_queries(Samples& samples) {
  mark_base(samples);
  const Sampling sampling(samples);
  sqlite3* database = nullptr;
  const bool succeeded = sqlite3_open(":memory:", &database) == SQLITE_OK &&
                         sqlite3_exec(database, kQueries, nullptr, nullptr, nullptr) == SQLITE_OK;
  sqlite3_close(database);
  return succeeded;
}

Measurement measure_sqlite() {
  Samples samples;
  const double start = now_ns();
  if (!run_queries(samples)) throw std::runtime_error("a query failed");
  if (samples.complete == 0) throw std::runtime_error("no trace reached the root");

  const auto complete = static_cast<double>(samples.complete);
  const auto frames = static_cast<double>(samples.frames);
  return {now_ns() - start,
          {{"samples", complete},
           {"incomplete", static_cast<double>(samples.incomplete)},
           {"depth", frames / complete},
           {"frame_bytes", static_cast<double>(samples.bytes) / frames}},
          ""};
}

const Cases real_frame_cases([] { add_case("real_frames/sqlite", measure_sqlite); });

}  // namespace
}  // namespace sigwalk::bench
