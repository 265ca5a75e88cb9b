// What `go tool pprof` makes of the files.

#include <chrono>
#include <ctime>
#include <random>
#include <string>
#include <vector>

#include <sigwalk/exact.h>
#include <sigwalk/sampler.h>

#include "tests/profile/fixtures.h"

namespace sigwalk::test {
namespace {

[[gnu::always_inline]] inline void add_here(Profile& profile, long bytes, const char* tenant) {
  void* pcs[64];
  const Trace trace = unwind(exact, pcs, 64);
  CHECK(
      !profile.add({pcs, trace.depth}, {1, bytes}, {{"tenant", tenant}, {"size", bytes, "bytes"}}));
}

void load_image(Profile& profile, long bytes) { add_here(profile, bytes, "north"); }
constexpr int kCaptionLine = __LINE__ + 1;
void load_caption(Profile& profile) { add_here(profile, 30, "south"); }

void write_loads(const char* path, long image_bytes) {
  Profile profile({{"objects", "count"}, {"space", "bytes"}});
  load_image(profile, image_bytes);
  load_caption(profile);
  CHECK(!profile.set_title("the shop"));
  const std::chrono::system_clock::time_point start(std::chrono::seconds(1'000'000'000));
  CHECK(!profile.set_time(start, std::chrono::seconds(2)) && !profile.write(path));
}

SCENARIO_ONCE(pprof_shows_functions_lines_and_labels) {
  const ScratchFolder folder;
  write_loads("out.pb.gz", 500);
  const std::string top = pprof("-top -noinlines out.pb.gz");
  CHECK_HAS(top, "File: profile_scenarios\nBuild ID: ");
  CHECK_HAS(top, "the shop\nType: space\nTime: ");
  CHECK_HAS(top, "Duration: 2s");
  CHECK_HAS(top, " 500B 94.34% sigwalk::test::(anonymous namespace)::load_image(");
  CHECK_HAS(pprof("-list load_caption out.pb.gz"),
            "30B " + std::to_string(kCaptionLine) + ":void load_caption(");
  CHECK_HAS(pprof("-top -tagfocus tenant=south out.pb.gz"), "accounting for 30B");
  CHECK_HAS(pprof("-top -tagfocus size=100b: out.pb.gz"), "accounting for 500B");

  const std::string raw = pprof("-raw out.pb.gz");
  CHECK_HAS(raw, "Time: 2001-09-0");
  CHECK_HAS(raw, "[FN][FL][LN][IN]");
  CHECK_HAS(raw, "(_ZN7sigwalk4test12_GLOBAL__N_110load_imageE");
  CHECK_HAS(raw, "add_here");
}

// They come from two processes, as they do in use.
SCENARIO_ONCE(pprof_merges_and_subtracts_files) {
  const ScratchFolder folder;
  CHECK_THAT(status_of_child([] { write_loads("before.pb.gz", 500); }), ==, 0);
  write_loads("after.pb.gz", 700);
  const std::string sum = pprof("-top -noinlines -unit=B before.pb.gz after.pb.gz");
  CHECK_HAS(sum, " 1200B 95.24% sigwalk::test::(anonymous namespace)::load_image(");
  CHECK_HAS(sum, "Duration: 4s");
  const std::string change = pprof("-top -noinlines -diff_base before.pb.gz after.pb.gz");
  CHECK_HAS(change, " 200B 37.74% sigwalk::test::(anonymous namespace)::load_image(");
  CHECK(!has(change, "load_caption"));
}

SCENARIO_ONCE(pprof_keeps_a_label_of_0) {
  const ScratchFolder folder;
  Profile profile({{"space", "bytes"}});
  CHECK(!profile.add({}, {3}, {{"shard", 0}}) && !profile.add({}, {4}, {{"shard", 1}}));
  CHECK(!profile.write("out.pb.gz"));
  CHECK_HAS(pprof("-top -tagfocus shard=0 out.pb.gz"), "accounting for 3B");
}

// The message is many times what is compressed at once, and its title alone is more than that.
SCENARIO_ONCE(pprof_reads_the_labels_of_many_processes) {
  const ScratchFolder folder;
  Profile profile({{"samples", "count"}});
  std::minstd_rand random;
  std::string title(100'000, ' ');
  for (char& letter : title) letter = static_cast<char>('a' + random() % 26);
  std::vector<std::vector<Profile::Location>> stacks(1000);
  for (auto& stack : stacks) {
    while (stack.size() < 60)
      stack.push_back(profile.locate_by_name(std::to_string(random() % 100)));
  }
  for (std::size_t pid = 1; pid <= 5000; ++pid) {
    CHECK(
        !profile.add_locations(stacks[pid % stacks.size()], {pid},
                               {{"pid", pid}, {"name", "cc" + std::to_string(pid)}, {"nice", -5}}));
  }
  // With each stack written out five times, it would be twice this.
  CHECK_THAT(text_of(profile, ProfileFormat::pprof).size(), <, 160'000U);
  CHECK(!profile.set_title(title) && !profile.write("out.pb.gz"));
  const std::string raw = pprof("-raw -tagfocus pid=4321 out.pb.gz");
  CHECK_HAS(raw, title);
  CHECK_HAS(raw, "\n 4321: ");
  CHECK_HAS(raw, "name:[cc4321]\n nice:[-5] pid:[4321]");
}

SCENARIO_ONCE(pprof_opens_an_empty_profile) {
  const ScratchFolder folder;
  CHECK(!Profile().write("out.pb.gz"));
  CHECK_HAS(pprof("-raw out.pb.gz"), "samples/count cpu/nanoseconds");
}

void serve_requests() {
  for (const std::clock_t end = std::clock() + CLOCKS_PER_SEC / 5; std::clock() < end;) {
    for (int i = 0; i < 1'000'000; ++i) asm volatile("");
  }
}

// As in the README.
SCENARIO_ONCE(a_samplers_samples_become_pprof) {
  const ScratchFolder folder;
  Sampler sampler;
  CHECK(!sampler.start({}));
  serve_requests();
  Profile profile;
  sampler.drain([&](const Sample& sample) { CHECK(!profile.add(sample)); });
  CHECK(!profile.write("cpu.pb.gz"));
  sampler.stop();
  const std::string top =
      pprof("-top -nodecount=1 -tagfocus tid=" + std::to_string(getpid()) + " cpu.pb.gz");
  CHECK_HAS(top, "Type: cpu");
  CHECK_HAS(top, "serve_requests()");
}

}  // namespace
}  // namespace sigwalk::test
