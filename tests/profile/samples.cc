// What a Profile keeps, what it refuses, and what its flame graph shows.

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

// Checks the flame graph against the folded stacks, and sums it up.
std::string checked_flame_graph(Profile& profile) {
  const ScratchFolder folder;
  CHECK(!profile.write("out.svg") && !profile.write("out.folded"));
  return output_of(R"py(/usr/bin/python3 - <<'END'
import os, xml.etree.ElementTree as tree
assert os.path.getsize("out.svg") < 5 << 20
svg = tree.parse("out.svg").getroot()
assert svg[0].tag.endswith("title")
index = {part.get("id"): (part.text or "").splitlines() for part in svg.findall("{*}metadata")}
name_of = lambda number: None if number == "?" else index["names"][int(number)]
whole = {int(box): name_of(number) for box, number in map(str.split, index["shortened"])}
listed = [(int(box), int(value), set(map(name_of, numbers)))
          for box, value, *numbers in map(str.split, index["merged"])]

# Each box has the stacks that pass through it, and its caller has the rest.
stacks = [(line.split(";"), int(value)) for line, value in
          (line.rsplit(" ", 1) for line in open("out.folded", encoding="utf-8"))]
boxes, path, deepest = svg.findall("{*}svg"), [], {}
for number, box in enumerate(boxes):
    row, label = (int(box.get("y")) - 64) // 17, box.findtext("{*}text")
    assert 0 <= row <= len(path) and (row == 0) == (number == 0)
    del path[row:]
    if row == 0:
        through = range(len(stacks))
    elif number in whole:
        through = [i for name, some in path[-1].items()
                   if name.startswith(label[:-1]) for i in some]
        assert label[-1] == "…" and whole[number] in (None, stacks[through[0]][0][row - 1])
    else:
        through = path[-1][label]
    value = sum(stacks[i][1] for i in through)
    assert int(box.get("data-end")) - int(box.get("data-begin")) == value
    assert box.findtext("{*}title").startswith(f"{label} ({value} samples, ")
    path.append({})
    for i in through:
        deepest[i] = number, row
        if row < len(stacks[i][0]): path[-1].setdefault(stacks[i][0][row], []).append(i)

merged, indexed = {}, {}
for i, (number, row) in deepest.items():
    names, value = stacks[i]
    if names[row:]: merged.setdefault(number, []).append((value, set(names[row:])))
for number, value, names in listed: indexed.setdefault(number, []).append((value, names))
assert merged.keys() == indexed.keys()
assert len(merged) == sum(box.findtext("{*}title").endswith("callees") for box in boxes)
for number, parts in merged.items():
    total = sum(value for value, _ in parts)
    assert boxes[number].findtext("{*}title").endswith(f"; {total} samples in merged callees")
    assert total == sum(value for value, _ in indexed[number])
    for value, names in indexed[number]:
        assert None in names or value == sum(part for part, its in parts if its == names)
unknown = None in whole.values() or any(None in names for _, _, names in listed)
print(len(boxes), "boxes,", sum(box.get("y") == "81" for box in boxes), "outermost"
      + ", merged" * bool(merged) + ", shortened" * bool(whole) + ", unknown" * unknown, end="")
END)py");
}

SCENARIO_ONCE(a_small_flame_graph_loses_nothing) {
  Profile profile({{"samples", "count"}});
  const auto main = profile.locate_by_name("main");
  CHECK(!profile.add_locations({main}, {1'000'000'000}));
  CHECK(!profile.add_locations({profile.locate_by_name(std::string(9000, '<')), main}, {1}));
  CHECK(checked_flame_graph(profile) == "3 boxes, 1 outermost");
}

// The towers are wider than the stacks beside them, and would use up the boxes by themselves.
SCENARIO_ONCE(a_large_flame_graph_merges_frames_and_keeps_totals) {
  Profile profile({{"samples", "count"}});
  const auto work = profile.locate_by_name("work");
  for (int i = 0; i < 30; ++i) {
    std::vector stack(i < 10 ? 2048 : 3, work);
    stack.front() = profile.locate_by_name("leaf");
    stack.back() = profile.locate_by_name("thread" + std::to_string(i));
    CHECK(!profile.add_locations(stack, {i < 10 ? 100 : 50}));
    stack.front() = profile.locate_by_name("other leaf");
    CHECK(!profile.add_locations(stack, {10}));
    // Once merged, this one has the same names as the one before.
    stack.insert(stack.begin(), work);
    CHECK(!profile.add_locations(stack, {10}));
  }
  // Of the 10,000 boxes, 9 are left over, since the ten towers are cut alike.
  CHECK(checked_flame_graph(profile) == "9991 boxes, 30 outermost, merged");
}

SCENARIO_ONCE(long_texts_do_not_make_a_flame_graph_large) {
  Profile profile({{"samples", "count"}});
  CHECK(!profile.set_title(std::string(1'100'000, '&')));
  std::string tail;
  for (int i = 0; i < 100; ++i) tail += "<\xe2\x82\xac";
  // Numbers of several lengths put the cut at each byte of a reference and of a character.
  for (std::size_t i = 0; i < 8; ++i) {
    std::vector<Profile::Location> stack;
    while (stack.size() < 1000) {
      stack.push_back(
          profile.locate_by_name(std::string(i, 'x') + std::to_string(stack.size()) + tail));
    }
    CHECK(!profile.add_locations(stack, {1}));
  }
  CHECK_HAS(checked_flame_graph(profile), " 8 outermost, merged, shortened, unknown");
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
