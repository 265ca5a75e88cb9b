// Libraries that come and go, with no word to sigwalk.

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <atomic>

#include "tests/exact/fixtures.h"
#include "tests/support/places.h"
#include "tests/support/seccomp.h"

namespace sigwalk::test {
namespace {

using internal::Module;

template <class Function>
Module module_of(Function* function) {
  Module module{};
  CHECK(internal::ModuleFinder().find(reinterpret_cast<std::uintptr_t>(function),
                                      internal::ModuleFinder::Effort::all, module));
  return module;
}

template <class Function>
Module::Life life_of(Function* function) {
  return module_of(function).life;
}

SCENARIO(library_is_followed_as_soon_as_it_is_loaded) {
  trace();
  const Library identified("libframe_256_sha1.so");
  const Library anonymous("libframe_256_none.so");
  for (const Library* library : {&identified, &anonymous}) {
    expect_trace_through(library->function(), healthy_stop());
  }
  CHECK(life_of(identified.function()) == Module::Life::identified);
  CHECK(life_of(anonymous.function()) == Module::Life::anonymous);
}

// LIVE: only these are loaded from in place.
SCENARIO(only_modules_from_the_start_are_permanent) {
  if (is_static()) skip("a static program loads no modules");
  const Library library("libframe_256_sha1.so");
  CHECK(life_of(library.function()) != Module::Life::permanent);
  CHECK(life_of(map) == Module::Life::permanent);
  CHECK(life_of(dlsym(RTLD_DEFAULT, "getppid")) == Module::Life::permanent);
}

// FRESH.
void check_swaps(const char* first, const char* second) {
  if (!is_glibc()) skip("musl unloads nothing");
  CallBack* last = nullptr;
  int in_the_same_place = 0;
  for (int round = 0; round < 6; ++round) {
    const Library library(round % 2 == 0 ? first : second);
    in_the_same_place += library.function() == last;
    last = library.function();
    expect_trace_through(last, Stop::root);
  }
  if (in_the_same_place == 0) skip("no library took another's address");
}

SCENARIO(library_takes_anothers_place) {
  check_swaps("libframe_256_sha1.so", "libframe_288_sha1.so");
}

SCENARIO(library_without_a_build_id_takes_anothers_place) {
  check_swaps("libframe_256_none.so", "libframe_288_none.so");
}

SCENARIO(library_takes_the_place_of_one_with_nearly_its_build_id) {
  check_swaps("libframe_256_serial.so", "libframe_288_serial.so");
}

// Its .eh_frame_hdr lies in a page of the file that two segments map. So after the move, the bytes
// that vouched for it are at their old address too.
SCENARIO(library_comes_back_one_page_lower) {
  if (!is_glibc()) skip("musl unloads nothing");
  constexpr std::size_t kPage = 4096;
  Module first{};
  {
    const Library library("libframe_256_none.so");
    expect_trace_through(library.function(), Stop::root);
    first = module_of(library.function());
  }
  // A new mapping goes to the top of a gap, so take the page that was the library's last.
  void* const last_page = internal::pointer_to((first.extent.high - 1) / kPage * kPage);
  CHECK(mmap(last_page, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
  const Library library("libframe_256_none.so");
  Dl_info moved{};
  CHECK(dladdr(reinterpret_cast<void*>(library.function()), &moved) != 0);
  if (moved.dli_fbase != internal::pointer_to(first.load_bias - kPage))
    skip("the library went elsewhere");
  expect_trace_through(library.function(), Stop::root);
}

SCENARIO(address_that_was_beyond_one_librarys_code_may_be_in_the_next) {
  if (!is_glibc()) skip("musl unloads nothing");
  {
    const Library shorter("libframe_256_none.so");
    const auto start = reinterpret_cast<std::uintptr_t>(shorter.function());
    for (std::uintptr_t pc = start; pc < start + 2500; pc += kIsAarch64 ? 4 : 1) {
      trace(Registers{pc, 0, 0, 0, true});
    }
  }
  expect_trace_through(Library("libframe_288_none.so").function(), Stop::root);
}

SCENARIO(pc_in_an_unloaded_library_has_no_rule) {
  if (!is_glibc()) skip("musl unloads nothing");
  if (internal::arch::running_on_valgrind()) skip("Memcheck reports the probes of junk");
  for (const char* name : {"libframe_256_sha1.so", "libframe_256_none.so"}) {
    // With the library's rule, these would be a whole stack.
    static std::uintptr_t words[64];
    SeenFromCallback result;
    const auto stop_from_library = [&] {
      return trace(
                 Registers{address(result.return_address), address(words), address(words), 0, true})
          .trace.stop;
    };
    {
      const Library library(name);
      library.function()(look_from_callback, &result);
      for (std::uintptr_t& word : words)
        word = address(result.seen.pcs[result.seen.trace.depth - 1]);
      CHECK_THAT(stop_from_library(), ==, Stop::root);
    }
    CHECK_THAT(stop_from_library(), !=, Stop::root);
  }
}

SCENARIO_ONCE(warm_walk_checks_a_library_once_at_most) {
  skip_if_sanitized("sanitizers make calls of their own");
  static CallBack* function;
  const Library library("libframe_256_sha1.so");
  function = library.function();
  SystemCallCounter counter;
  const auto in_library_twice = [](void* data) {
    const auto count = [](void* same) {
      int calls = 0;
      for (int round = 0; round < 2; ++round)
        calls = static_cast<SystemCallCounter*>(same)->count([] { trace(); }, SYS_process_vm_readv);
      CHECK_THAT(calls, <=, internal::loader_answers_quickly() ? 1 : 2);
    };
    function(count, data);
    no_tail_call();
  };
  function(in_library_twice, &counter);
}

#ifdef LM_ID_NEWLM
SCENARIO(library_in_another_namespace_is_followed) {
  skip_if_sanitized("sanitizers do not follow dlmopen");
  if (is_static()) skip("a static program loads no modules");
  for (const char* name : {"libframe_256_sha1.so", "libframe_288_sha1.so"}) {
    const Library library(dlmopen(LM_ID_NEWLM, beside_program(name), RTLD_NOW));
    expect_trace_through(library.function(), Stop::root);
  }
}
#endif

}  // namespace
}  // namespace sigwalk::test
