// What a Profile keeps, and what it refuses.

#include <dlfcn.h>
#include <malloc.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <utility>
#include <vector>

#include <sigwalk/sampler.h>

#include "tests/profile/fixtures.h"

namespace sigwalk::test {
namespace {

SCENARIO_ONCE(values_are_summed_by_stack) {
  Profile profile({{"waits", "count"}, {"delay", "nanoseconds"}});
  const auto main = profile.locate_by_name("main");
  const auto lock = profile.locate_by_name("lock");
  const std::vector<std::int64_t> stored{1, 20};
  CHECK(!profile.add_locations({lock, main}, {1, std::chrono::microseconds(3)}));
  CHECK(!profile.add_locations(std::array{lock, main}, stored, {{"name", "orders"}}));
  CHECK(!profile.add_locations({main}, {0, std::size_t{5}}));
  CHECK(!profile.add({}, {1, 7}));
  CHECK(text_of(profile) == "[unknown] 7\nmain 5\nmain;lock 3020\n");
  CHECK(!profile.set_default_type("waits"));
  CHECK(text_of(profile) == "[unknown] 1\nmain;lock 2\n");
}

SCENARIO_ONCE(bad_input_is_an_error_and_loses_nothing) {
  Profile profile({{"bytes", "bytes"}});
  const auto main = profile.locate_by_name("main");
  CHECK(!profile.add_locations({main}, {INT64_MAX - 1}));
  CHECK(profile.add_locations({main}, {2}) == std::errc::value_too_large);
  CHECK(profile.add_locations({main}, {INT64_MIN}) == std::errc::value_too_large);
  CHECK(profile.add_locations({main}, {UINT64_MAX}) == std::errc::value_too_large);
  CHECK(Profile({{"blocks", "count"}, {"space", "bytes"}}).add(Sample{}) ==
        std::errc::invalid_argument);
  CHECK(profile.add_locations({main}, {1, 1}) == std::errc::invalid_argument);
  CHECK(profile.add_locations({Profile::Location{99}}, {1}) == std::errc::invalid_argument);
  CHECK(profile.set_default_type("none") == std::errc::invalid_argument);
  CHECK(profile.set_period({"bytes", "bytes"}, 0) == std::errc::invalid_argument);
  CHECK(profile.write("profile.txt") == std::errc::invalid_argument);
  CHECK(*profile.function_at(Profile::Location{99}) == '\0');

  Profile moved = std::move(profile);
  CHECK(text_of(moved) == "main 9223372036854775806\n");
  CHECK(profile.add({}, {1}) == std::errc::invalid_argument);  // NOLINT(*-use-after-move, *.Move)
  CHECK(Profile(std::vector<SampleType>()).add(StackView(), {}) == std::errc::invalid_argument);
}

SCENARIO_ONCE(text_stays_text) {
  const std::string text = "<script>&;\n\x1b\xff";
  Profile profile({{text, text}});
  const auto location = profile.locate_by_name(text, text);
  CHECK(!profile.set_title(text) && !profile.add_locations({location}, {1}, {{text, text}}));
  CHECK(text_of(profile) == "<script>&\\x3b\\x0a\\x1b\\xff 1\n");
  CHECK(std::string(profile.function_at(location)) == "<script>&;\\x0a\\x1b\\xff");

  const ScratchFolder folder;
  CHECK(!profile.write("out.svg") && !profile.write("out.pb.gz"));
  CHECK_HAS(pprof("-raw out.pb.gz"), "\\xff");
  CHECK(output_of("/usr/bin/python3 -c 'import xml.etree.ElementTree as tree;"
                  " print(len(tree.parse(\"out.svg\").findall(\".//{*}script\")))'") == "1\n");
}

SCENARIO_ONCE(more_labels_do_not_store_a_stack_again) {
  Profile profile({{"samples", "count"}});
  std::vector<std::vector<Profile::Location>> stacks;
  for (const char* name : {"a", "b", "c", "d", "e"}) {
    stacks.emplace_back(100, profile.locate_by_name(name));
  }
  const auto in_use = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  const std::size_t before = in_use();
  constexpr std::size_t kProcesses = 10'000;
  // The second round finds all that it adds, in tables that have grown since.
  for (int round = 0; round < 2; ++round) {
    for (std::size_t pid = 0; pid < kProcesses; ++pid) {
      std::array<Label, 3> labels{{{"pid", pid}, {"tid", pid}, {"process", "cc1plus"}}};
      if (round == 1) std::swap(labels[0], labels[2]);
      for (const auto& stack : stacks) CHECK(!profile.add_locations(stack, {1}, labels));
    }
  }
  CHECK_THAT((in_use() - before) / kProcesses, <, 64 + 32 * stacks.size());
  CHECK_HAS(text_of(profile), "a;a 20000\nb;b");
}

SCENARIO_ONCE(junk_addresses_are_unknown) {
  Profile profile({{"samples", "count"}});
  void* const pcs[] = {nullptr, &profile, reinterpret_cast<void*>(UINTPTR_MAX)};
  CHECK(!profile.add({pcs, 3}, {1}) && !profile.add({nullptr, 3}, {2}));
  CHECK(text_of(profile) == "[unknown] 2\n[unknown];[unknown];[unknown] 1\n");
}

// A function's first byte is its own if it was interrupted there, and no return address of its own.
SCENARIO_ONCE(only_a_return_address_is_looked_up_one_byte_back) {
  void* const start = dlsym(RTLD_DEFAULT, "getppid");
  for (const bool was_interrupted : {true, false}) {
    Profile profile({{"samples", "count"}});
    CHECK(!profile.add({&start, 1, was_interrupted}, {1}));
    CHECK_THAT(text_of(profile) == "getppid 1\n", ==, was_interrupted);
  }
}

SCENARIO_ONCE(names_outlast_their_library_and_its_file) {
  const ScratchFolder folder;
  Profile profile({{"samples", "count"}});
  for (const char* name : {"libprofile_first.so", "libprofile_other.so"}) {
    output_of("cp " + folder.built(name) + " plugin.so");
    void* const library = dlopen("./plugin.so", RTLD_NOW);
    CHECK(library != nullptr);
    void* const function = reinterpret_cast<void* (*)()>(dlsym(library, "hidden_function"))();
    CHECK(!profile.add({&function, 1, true}, {1}));
    CHECK(dlclose(library) == 0 && unlink("plugin.so") == 0);
  }
  CHECK(text_of(profile) == "plugin::first(int) 1\nplugin::other(int) 1\n");
}

}  // namespace
}  // namespace sigwalk::test
