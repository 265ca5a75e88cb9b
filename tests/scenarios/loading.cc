// sigwalk inside shared objects that come and go.

#include <dlfcn.h>
#include <fcntl.h>
#include <semaphore.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "tests/modules/module.h"
#include "tests/support/observe.h"
#include "tests/support/pages.h"
#include "tests/support/places.h"
#include "tests/support/stack_use.h"

namespace sigwalk::test {
namespace {

// Loads a private copy, which the loader takes for a module of its own.
void* load_copy(const char* name) {
  if (getauxval(AT_BASE) == 0) skip("a static program loads no modules");
  const int original = open(beside_program(name), O_RDONLY);
  CHECK(original >= 0);
  const int copy = memfd_create(name, 0);
  char buffer[4096];
  for (ssize_t size; (size = read(original, buffer, sizeof buffer)) > 0;) {
    CHECK(write(copy, buffer, static_cast<std::size_t>(size)) == size);
  }
  close(original);
  char path[64];
  std::snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
  return dlopen(path, RTLD_LAZY);
}

const Module& module_in(void* handle) {
  CHECK(handle != nullptr);
  const auto& module = *static_cast<const Module*>(dlsym(handle, "test_module"));
  module.set_probe(current_probe());
  return module;
}

const Module& load_walker() { return module_in(load_copy("libwalker.so")); }

void expect_walk_in(const Module& module) {
  Chain chain;
  chain.run([&] {
    for (int round = 0; round < 2; ++round) {
      Observed seen;
      seen.trace = module.unwind(seen.pcs, Observed::kCapacity, Foreign::stop);
      CHECK(chain.is_in(seen));
    }
  });
}

SCENARIO(module_is_loaded_after_threads_exist) {
  sem_t loaded;
  sem_init(&loaded, 0, 0);
  const Module* module = nullptr;
  const auto wait_and_walk = [&] {
    sem_wait(&loaded);
    expect_walk_in(*module);
  };
  const Thread older(wait_and_walk);
  module = &load_walker();
  expect_walk_in(*module);
  sem_post(&loaded);
}

SCENARIO(module_is_loaded_after_static_tls_has_run_out) {
  int hogs = 0;
  while (load_copy("libtls_hog.so") != nullptr) {
    if (++hogs == 500) skip("static TLS does not run out here");
  }
  CHECK(std::strstr(dlerror(), "TLS") != nullptr);
  const Module& module = load_walker();
  on_thread([&] { expect_walk_in(module); });
}

SCENARIO(module_is_unloaded_while_a_thread_that_walked_lives_on) {
  on_thread([] {
    for (int round = 0; round < 10; ++round) {
      void* const handle = load_copy("libwalker.so");
      const Module& module = module_in(handle);
      expect_walk_in(module);
      module.register_stack(&round, sizeof round);
      CHECK(dlclose(handle) == 0);
#ifdef __GLIBC__  // musl never unloads.
      CHECK(!is_readable(&module, 1));
#endif
    }
    CHECK_THAT(status_of_child([] {}), ==, 0);  // No fork handler was left behind.
  });
}

SCENARIO(first_walk_in_a_lazily_bound_module_is_small) {
  const Module& module = load_walker();
  static void* pcs[64];
  on_thread([&] {
    CHECK_THAT(stack_used_by([&] { module.unwind(pcs, 64, Foreign::copy); }), <=, kStackBudget);
  });
  use_alternate_stack(map(kStackSize));
  in_handler([&] {
    CHECK_THAT(stack_used_by([&] { module.unwind(pcs, 64, Foreign::copy); }), <=, kStackBudget);
  });
}

// Whether a choice, a forget() and a registration in `one` reach `other`.
void expect_sharing(const Module& one, const Module& other, bool shared) {
  const Region stack = map(page_size());
  put_record(stack.low, 0, 0x1234);
  const Registers start{1, address(stack.low), address(stack.low)};
  one.register_stack(stack.low, stack.size);
  CHECK_THAT(other.unwind_from(start, Foreign::stop).depth, ==, shared ? 2 : 1);
  one.register_stack(nullptr, 0);

  if (shared) {
    CHECK_THAT(other.unwind_from(start, Foreign::cache).depth, ==, 2);
    spoil(stack.low, BadPage::no_access);
    one.forget(stack.low, stack.size);
    CHECK_THAT(other.unwind_from(start, Foreign::cache).stop, ==, Stop::unreadable);
  }

  other.set_probe(Probe::process_vm_readv);
  one.set_probe(Probe::rt_sigprocmask);
  CHECK_THAT(other.current_probe() == Probe::rt_sigprocmask, ==, shared);
}

SCENARIO(modules_keep_their_state_apart) { expect_sharing(load_walker(), load_walker(), false); }

SCENARIO(modules_can_share_their_state) {
  if (getauxval(AT_BASE) == 0) skip("a static program loads no modules");
  const Module& first =
      module_in(dlopen(beside_program("libshared_walker.so"), RTLD_LAZY | RTLD_GLOBAL));
  const Module& second = module_in(load_copy("libshared_walker.so"));
  CHECK(&first != &second);
  expect_sharing(first, second, true);
}

}  // namespace
}  // namespace sigwalk::test
