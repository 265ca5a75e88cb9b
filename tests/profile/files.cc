// Writing to a file, and failing to.

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cerrno>

#include "tests/profile/fixtures.h"
#include "tests/support/places.h"
#include "tests/support/seccomp.h"

namespace sigwalk::test {
namespace {

Profile one_long_line() {
  Profile profile({{"samples", "count"}});
  CHECK(!profile.add_locations({profile.locate_by_name(std::string(5000, 'x'))}, {1}));
  return profile;
}

SCENARIO_ONCE(a_file_gets_what_memory_gets) {
  const ScratchFolder folder;
  Profile profile = one_long_line();
  CHECK(!profile.set_time({}, {}));
  for (const char* name : {"out.folded", "out.svg", "out.pb.gz"}) {
    CHECK(!profile.write(name));
    CHECK(output_of(std::string("cat ") + name) == text_of(profile, *profile_format_of(name)));
  }
  CHECK(profile.write("missing/out.svg") == std::errc::no_such_file_or_directory);
  CHECK(profile.write(".", ProfileFormat::folded) == std::errc::is_a_directory);
  CHECK(profile.write("/dev/full", ProfileFormat::folded) == std::errc::no_space_on_device);
}

SCENARIO_ONCE(an_earlier_file_keeps_its_mode_and_its_other_names) {
  const ScratchFolder folder;
  Profile profile = one_long_line();
  output_of(
      "seq 9000 | tee private >linked; chmod 640 private; ln -s private soft; ln linked hard");
  for (const char* name : {"soft", "hard"}) CHECK(!profile.write(name, ProfileFormat::folded));
  CHECK(output_of("cat private linked") == text_of(profile) + text_of(profile));
  CHECK(output_of("stat -c %a private; readlink soft") == "640\nprivate\n");
}

// The kernel also sends SIGXFSZ, which would end the child.
SCENARIO_ONCE(a_failed_write_leaves_the_earlier_file_whole) {
  const ScratchFolder folder;
  Profile profile = one_long_line();
  output_of("echo earlier | tee alone.folded >linked.folded; ln linked.folded other");
  const auto over_the_limit = [&] {
    const rlimit limit{1000, 1000};
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    for (const char* name : {"alone.folded", "linked.folded", "new.folded"}) {
      CHECK(profile.write(name) == std::errc::file_too_large);
    }
  };
  const auto on_a_bad_disk = [&] {
    refuse_system_call(SYS_fsync, EIO);
    CHECK(profile.write("alone.folded") == std::errc::io_error);
  };
  CHECK(status_of_child(over_the_limit) == 0 && status_of_child(on_a_bad_disk) == 0);
  CHECK(output_of("cat *.folded; ls -A") ==
        "earlier\nearlier\nalone.folded\nlinked.folded\nother\n");
}

SCENARIO_ONCE(a_reader_that_leaves_is_an_error_and_no_signal) {
  const ScratchFolder folder;
  Profile profile({{"samples", "count"}});
  CHECK(!profile.add_locations({profile.locate_by_name(std::string(1 << 20, 'x'))}, {1}));
  CHECK(mkfifo("pipe.folded", 0600) == 0);
  // It reads a byte first, so that it leaves in the middle of a write.
  const auto leave = [] {
    const int pipe = open("pipe.folded", O_RDONLY);
    char byte = 0;
    CHECK(read(pipe, &byte, 1) == 1 && close(pipe) == 0);
  };
  const Thread reader(leave);
  CHECK(profile.write("pipe.folded") == std::errc::broken_pipe);
}

SCENARIO_ONCE(a_descriptor_is_appended_to) {
  const ScratchFolder folder;
  Profile profile = one_long_line();
  const int log = open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);
  CHECK(write(log, "before\n", 7) == 7);
  CHECK(!profile.write("/dev/fd/" + std::to_string(log), ProfileFormat::folded));
  CHECK(write(log, "after\n", 6) == 6);
  CHECK(output_of("cat log") == "before\n" + text_of(profile) + "after\n");
}

Profile of_one_function() {
  Profile profile({{"samples", "count"}});
  void* const start = reinterpret_cast<void*>(one_long_line);
  CHECK(!profile.add({&start, 1, true}, {1}));
  return profile;
}

SCENARIO_ONCE(a_small_stack_will_do) {
  Profile profile = of_one_function();
  on_thread([&] { CHECK_HAS(text_of(profile), "one_long_line"); }, {nullptr, 32 << 10});
}

SCENARIO_ONCE(names_outlast_a_shortage_of_descriptors) {
  rlimit limit{};
  CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  const rlimit none{3, limit.rlim_max};
  CHECK(setrlimit(RLIMIT_NOFILE, &none) == 0);
  Profile profile = of_one_function();
  std::string text;
  CHECK(profile.write_to_string(text, ProfileFormat::folded) == std::errc::too_many_files_open);
  CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
  CHECK_HAS(text_of(profile), "one_long_line");

  profile = of_one_function();
  for (int descriptor = 3; descriptor < 100; ++descriptor) close(descriptor);
  CHECK_HAS(text_of(profile), "one_long_line");
}

SCENARIO_ONCE(cancellation_waits_for_the_write) {
  const ScratchFolder folder;
  Profile profile = one_long_line();
  on_thread([&] {
    pthread_cancel(pthread_self());
    CHECK(!profile.write("out.folded"));
  });
  CHECK(output_of("cat out.folded") == text_of(profile));
}

// What counts against RLIMIT_DATA, and the stack.
rlim_t data_in_use() {
  const std::string pages = output_of("cut -d' ' -f6 /proc/" + std::to_string(getpid()) + "/statm");
  return std::stoul(pages) * static_cast<rlim_t>(getpagesize());
}

SCENARIO_ONCE(running_out_of_memory_is_an_error_and_loses_nothing) {
  Profile profile({{"samples", "count"}});
  const auto main = profile.locate_by_name("main");
  rlimit limit{};
  CHECK(getrlimit(RLIMIT_DATA, &limit) == 0);
  long added = 0;
  // Each round may end at another of the allocations in add().
  for (int round = 0; round < 20; ++round) {
    const rlimit low{data_in_use() + (256 << 10), limit.rlim_max};
    CHECK(setrlimit(RLIMIT_DATA, &low) == 0);
    std::error_code error;
    while (!(error = profile.add_locations({main}, {1}, {{"request", added}}))) ++added;
    CHECK(setrlimit(RLIMIT_DATA, &limit) == 0 && error == std::errc::not_enough_memory);
    CHECK(text_of(profile) == "main " + std::to_string(added) + '\n');
    CHECK(!profile.add_locations({main}, {1}, {{"request", added++}}));
  }
  CHECK(added > 1000 && text_of(profile) == "main " + std::to_string(added) + '\n');
}

}  // namespace
}  // namespace sigwalk::test
