#include "tools/record/record.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <string_view>

#include "tools/record/child.h"
#include "tools/record/collector.h"
#include "tools/record/failure.h"
#include "tools/record/formats.h"
#include "tools/record/program.h"

namespace sigwalk::tool {
namespace {

constexpr std::chrono::milliseconds kCollectPeriod(20);

using Format = std::string (*)(const Profile&);

Format format_of(const std::string& path) {
  constexpr std::pair<std::string_view, Format> kFormats[] = {
      {".svg", to_flame_graph}, {".folded", to_folded}, {".pb.gz", to_pprof}};
  for (const auto& [ending, format] : kFormats) {
    if (path.size() >= ending.size() && path.substr(path.size() - ending.size()) == ending) {
      return format;
    }
  }
  throw Failure("unknown format: " + path + " must end in .svg, .folded or .pb.gz");
}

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

void write_file(const std::string& path, const std::string& bytes) {
  const std::string complaint = "cannot write " + path;
  std::FILE* const file = std::fopen(path.c_str(), "wbe");
  if (file == nullptr) throw system_failure(complaint);
  const bool is_written = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  if (std::fclose(file) != 0 || !is_written) throw system_failure(complaint);
}

}  // namespace

int record(const RecordOptions& options) {
  const Format format = format_of(options.output);
  const std::string program = find_program(options.command.front());
  check_writable(options.output);

  Collector collector(std::chrono::nanoseconds(std::chrono::seconds(1)) / options.hertz);
  Child child(program, options.command, collector.mailbox_id());
  std::optional<Outcome> outcome;
  while (!(outcome = child.wait_for(kCollectPeriod))) collector.collect();

  Profile profile = std::move(collector).finish();
  profile.cpu_time = outcome->cpu_time;
  for (const std::string& word : options.command) profile.command += word + ' ';
  profile.command.pop_back();
  std::fputs(to_summary(profile).c_str(), stderr);
  write_file(options.output, format(profile));
  std::fprintf(stderr, "sigwalk: wrote %s\n", options.output.c_str());
  return outcome->exit_status;
}

}  // namespace sigwalk::tool
