#include "tools/record/record.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <system_error>

#include "sigwalk/profile.h"
#include "tools/record/child.h"
#include "tools/record/collector.h"
#include "tools/record/failure.h"
#include "tools/record/program.h"
#include "tools/record/summary.h"

namespace sigwalk::tool {
namespace {

constexpr std::chrono::milliseconds kCollectPeriod(20);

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
  if (!profile_format_of(options.output)) {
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
  Collector collector(period, profile);
  Child child(program, options.command, collector.mailbox_id());
  std::optional<Outcome> outcome;
  while (!(outcome = child.wait_for(kCollectPeriod))) collector.collect();
  // Or the time that it takes to find the summary's names would count.
  check(profile.set_time(start, std::chrono::steady_clock::now() - steady_start),
        "cannot make a profile");

  Summary summary = std::move(collector).finish();
  summary.cpu_time = outcome->cpu_time;
  print(summary, profile);
  check(profile.write(options.output), "cannot write " + options.output);
  std::fprintf(stderr, "sigwalk: wrote %s\n", options.output.c_str());
  return outcome->exit_status;
}

}  // namespace sigwalk::tool
