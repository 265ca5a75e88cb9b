#include "tools/record/record.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <future>
#include <system_error>

#include "sigwalk/profile.h"
#include "tools/record/child.h"
#include "tools/record/collector.h"
#include "tools/record/failure.h"
#include "tools/record/inbox.h"
#include "tools/record/program.h"
#include "tools/record/summary.h"

namespace sigwalk::tool {
namespace {

// Leaves the file as it was, or absent.
void check_writable(const std::string& path) {
  const std::string complaint = "cannot write " + path;
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode)) throw system_failure(complaint, EISDIR);
    if (access(path.c_str(), W_OK) != 0) throw system_failure(complaint);
    return;
  }
  const int trial = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (trial < 0) throw system_failure(complaint, errno == EEXIST ? ENOENT : errno);
  close(trial);
  unlink(path.c_str());
}

void check(std::error_code error, const std::string& what) {
  if (error) throw Failure(what + ": " + error.message());
}

}  // namespace

int record(const RecordOptions& options) {
  const std::optional<ProfileFormat> format = profile_format_of(options.output);
  if (!format) {
    throw Failure("unknown format: " + options.output + " must end in .svg, .folded or .pb.gz");
  }
  const std::string program = find_program(options.command.front());
  check_writable(options.output);

  const auto period = std::chrono::nanoseconds(std::chrono::seconds(1)) / options.hertz;
  std::string title;
  for (const std::string& word : options.command) title += word + ' ';
  title.pop_back();
  Profile profile;
  check(profile.set_title(title), "cannot make a profile");
  check(profile.set_period({"cpu", "nanoseconds"}, period.count()), "cannot make a profile");

  const auto start = std::chrono::system_clock::now();
  const auto steady_start = std::chrono::steady_clock::now();
  Inbox inbox(period);
  Child child(program, options.command, inbox.id());
  // Labels keep the stacks of each thread apart, which takes memory. Only pprof shows them.
  const bool has_labels = *format == ProfileFormat::pprof;
  // The thread inherits a mask that leaves the child's signals to this one.
  auto collecting = std::async(std::launch::async,
                               [&] { return collect(inbox, child.pid(), profile, has_labels); });
  const Outcome outcome = child.wait();
  inbox.close();
  const auto duration = std::chrono::steady_clock::now() - steady_start;

  Summary summary = collecting.get();
  check(profile.set_time(start, duration), "cannot make a profile");
  summary.cpu_time = outcome.cpu_time;
  print(summary, profile);
  check(profile.write(options.output), "cannot write " + options.output);
  std::fprintf(stderr, "sigwalk: wrote %s\n", options.output.c_str());
  return outcome.exit_status;
}

}  // namespace sigwalk::tool
