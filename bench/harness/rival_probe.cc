#include "bench/harness/rival_probe.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <optional>
#include <stdexcept>

#include "bench/harness/case.h"
#include "bench/harness/mapping.h"
#include "bench/harness/page_kinds.h"
#include "bench/harness/rounds.h"

namespace sigwalk::bench {
namespace {

void require_support(RivalProbe::Function can_read, const Mapping& memory) {
  memory.populate();
  if (!can_read(memory.data(), memory.size() / page_size())) {
    throw Unavailable("it rejects ordinary memory here");
  }
}

Measurement measure_cost(RivalProbe::Function can_read, std::size_t pages, Condition condition) {
  const Mapping memory(pages * page_size());
  require_support(can_read, memory);
  return measure_calls([&] { can_read(memory.data(), pages); }, condition);
}

enum Answer { readable = 10, unreadable, no_such_page };

// Asks in a child, which may crash or hang; then there is no answer.
std::optional<Answer> ask(RivalProbe::Function can_read, const PageKind& kind) {
  const pid_t child = fork();
  if (child < 0) throw Unavailable("no more processes");
  if (child == 0) {
    prctl(PR_SET_DUMPABLE, 0);  // No core files.
    alarm(2);
    char* const page = kind.make();
    if (page == nullptr) _exit(no_such_page);
    _exit(can_read(page, 1) ? readable : unreadable);
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || !WIFEXITED(status)) return std::nullopt;
  return static_cast<Answer>(WEXITSTATUS(status));
}

bool plain_load(char* first, std::size_t) {  // NOLINT(readability-non-const-parameter)
  for (const int fault : {SIGSEGV, SIGBUS}) std::signal(fault, [](int) { _exit(unreadable); });
  static_cast<void>(+*static_cast<volatile char*>(first));
  return true;
}

// The label is the probe's answer, and the counter `loads` is the truth.
Measurement measure_truth(RivalProbe::Function can_read, const PageKind& kind) {
  require_support(can_read, Mapping(page_size()));
  const std::optional<Answer> truth = ask(plain_load, kind);
  if (!truth || truth == no_such_page) throw Unavailable("no such page here");
  const std::optional<Answer> answer = ask(can_read, kind);
  Measurement measurement;
  measurement.counters["loads"] = truth == readable ? 1 : 0;
  measurement.label = answer == readable ? "yes" : "no";
  if (!answer) measurement.label = "dies";
  return measurement;
}

}  // namespace

RivalProbe::RivalProbe(const std::string& name, Function can_read) {
  const auto add_cost = [&](Condition condition, std::size_t pages) {
    add_case("probe/" + name + "/" + name_of(condition) + "/" + std::to_string(pages),
             [=] { return measure_cost(can_read, pages, condition); });
  };
  for (const std::size_t pages : {1U, 2U, 4U, 10U, 32U}) add_cost(Condition::warm, pages);
  for (const std::size_t pages : {1U, 2U, 10U}) add_cost(Condition::cold, pages);
  for (const PageKind& kind : page_kinds()) {
    add_case("truth/" + name + "/" + kind.name, [=] { return measure_truth(can_read, kind); });
  }
}

}  // namespace sigwalk::bench
