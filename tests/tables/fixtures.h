// What the scenarios of walks by unwind rules share.

#ifndef SIGWALK_TESTS_TABLES_FIXTURES_H_
#define SIGWALK_TESTS_TABLES_FIXTURES_H_

#include <dlfcn.h>
#include <sys/auxv.h>
#include <unwind.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include <sigwalk/memory.h>
#include <sigwalk/unwind_tables.h>

#include "tests/support/chain.h"
#include "tests/support/pages.h"
#include "tests/support/scenario.h"
#include "tests/tables/walker.h"

namespace sigwalk::test {

inline constexpr bool kIsAarch64 = internal::arch::kHasLinkRegister;

// Empty at the start of each scenario, which has a process of its own. A walk by empty tables is
// the very code that `exact` runs.
inline UnwindTables tables;

inline RefreshReport refresh() {
  RefreshReport report = tables.refresh();
  CHECK(!report.error);
  return report;
}

// Most scenarios hold for both ways of getting rules. The environment says which is tested.
inline void choose_rules() {
  if (std::getenv("SIGWALK_TEST_TABLES") != nullptr) refresh();
}

// Checks that errno is left alone.
template <class Walk, class... Start>
[[gnu::always_inline]] inline Observed observe_with(Walk walk, Foreign foreign,
                                                    const Start&... start) {
  Observed seen;
  const int before = errno;
  errno = EDOM;
  seen.trace = walk(tables, start..., seen.pcs, Observed::kCapacity, {0, foreign});
  CHECK_THAT(errno, ==, EDOM);
  errno = before;
  return seen;
}

[[gnu::noinline]] inline Observed trace(Foreign foreign = Foreign::copy) {
  return observe_with(table_walker.from_here, foreign);
}
inline Observed trace(const ucontext_t& start, Foreign foreign = Foreign::copy) {
  return observe_with(table_walker.from_context, foreign, start);
}
inline Observed trace(const Registers& start, Foreign foreign = Foreign::copy) {
  return observe_with(table_walker.from_registers, foreign, start);
}

inline bool is_complete(const Observed& seen, const Chain& chain) {
  return chain.is_in(seen) && seen.trace.stop == Stop::root;
}

// All is there, but the walk had to cross code without rules.
inline bool is_unproven(const Observed& seen, const Chain& chain) {
  return chain.is_in(seen) && seen.trace.stop == Stop::end_of_chain;
}

template <class... Start>
void expect_unproven(const Chain& chain, const Start&... start) {
  for (int round = 0; round < 2; ++round) CHECK(is_unproven(trace(start...), chain));
}

// Cold and then warm.
template <class... Start>
void expect_complete(const Chain& chain, const Start&... start) {
  for (int round = 0; round < 2; ++round) CHECK(is_complete(trace(start...), chain));
}

inline std::uintptr_t pc_of(const ucontext_t& context) {
  return internal::arch::registers_of(context).pc;
}

// By libgcc's account. 0 where there is no FDE.
inline std::uintptr_t function_at(std::uintptr_t pc) {
  return address(_Unwind_FindEnclosingFunction(reinterpret_cast<void*>(pc + 1)));
}

template <class Function>
std::uintptr_t start_of(Function* function) {
  return reinterpret_cast<std::uintptr_t>(function);
}

template <class Function>
int frames_in(Function* function, const Observed& seen) {
  int count = 0;
  for (std::size_t i = 0; i < seen.trace.depth; ++i) {
    count += function_at(address(seen.pcs[i]) - 1) == start_of(function);
  }
  return count;
}

using internal::ShortRule;

inline std::uint64_t rule_in_tables(std::uintptr_t pc) {
  const internal::Pin pin(internal::table_set_of(tables));
  const internal::ModuleTable* const module = pin.module_at(pc);
  return module != nullptr ? module->table.find(pc).bits : ShortRule::kNone;
}

// Blank if there is none.
inline internal::Module module_at(std::uintptr_t pc) {
  internal::Module module{};
  const bool found = internal::ModuleFinder().find(pc, internal::ModuleFinder::Effort::all, module);
  return found ? module : internal::Module{};
}

// Past the cache.
inline std::uint64_t rule_on_demand(std::uintptr_t pc, internal::Rule& rule) {
  internal::program_index->prepare();
  const internal::Module module = module_at(pc);
  internal::ModuleBytes bytes(module);
  return read_rule(bytes, pc, rule) ? shorten(rule, bytes).bits : ShortRule::kNone;
}

inline std::uint64_t rule_on_demand(std::uintptr_t pc) {
  internal::Rule rule;
  return rule_on_demand(pc, rule);
}

inline bool is_static() { return getauxval(AT_BASE) == 0; }

// A loaded shared object: as a rule, one built from plugin.cc.
class Plugin {
 public:
  static constexpr const char* kFramed = "libplugin_framed.so";
  static constexpr const char* kFrameless = "libplugin_frameless.so";

  // `name` is a path, or a file beside the program.
  explicit Plugin(const char* name) {
    if (is_static()) skip("a static program loads no modules");
    handle_ = dlopen(std::strchr(name, '/') ? name : beside_program(name), RTLD_LAZY);
    CHECK(handle_ != nullptr);
  }
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;
  ~Plugin() { dlclose(handle_); }

  template <class Type = void(Callback)>
  [[nodiscard]] Type* symbol(const char* name = "call_back") const {
    void* const found = dlsym(handle_, name);
    CHECK(found != nullptr);
    return reinterpret_cast<Type*>(found);
  }

  // A trace from under one of its functions has that and its caller, once, and all the rest.
  void expect_trace_through(const char* name = "call_back", Stop stop = Stop::root) const {
    Chain chain(3);
    auto* const function = symbol(name);
    auto* volatile call = caller;  // Neither inlined nor cloned.
    Observed seen{};
    const auto check = [&] {
      stop == Stop::root ? expect_complete(chain) : expect_unproven(chain);
      seen = trace();
    };
    chain.run([&] { call(function, check); });
    CHECK_THAT(frames_in(function, seen), ==, 1);
    CHECK_THAT(frames_in(caller, seen), ==, 1);
  }

 private:
  // It keeps a frame pointer, without which aarch64 cannot come back from code with no rules.
  static void caller(void (*function)(Callback), Callback body) {
    function(body);
    asm volatile("" : : "r"(__builtin_frame_address(0)) : "memory");
  }

  void* handle_;
};

}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_TABLES_FIXTURES_H_
