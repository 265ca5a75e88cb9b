// What /proc says of other processes. One that has gone gives empty answers.

#ifndef SIGWALK_TOOLS_RECORD_PROC_H_
#define SIGWALK_TOOLS_RECORD_PROC_H_

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sigwalk::tool {

// "/proc/ID/NAME". The id of any thread will do, and still works once the main thread has exited.
std::string proc_path(pid_t id, const std::string& name);

std::string read_file(const std::string& path);

// The entries of a folder such as /proc/ID/task, sorted.
std::vector<int> numbers_in_folder(const std::string& path);

// The first number in a field of /proc/PROCESS/status, or 0.
std::uint64_t number_in_status(const std::string& process, const std::string& field);

// Whether the thread runs without libc's set-up, as after a raw clone. Its TLS may be another's.
bool is_unknown_to_libc(pid_t tid);

struct Mapped {
  std::uintptr_t low = 0;
  std::uintptr_t high = 0;
  std::uint64_t offset = 0;
  ino_t inode = 0;
  std::string path;  // With " (deleted)" if it is.
};
std::vector<Mapped> mappings_of(pid_t id);

// The link to the file that is mapped at exactly these addresses.
std::string mapped_file_link(pid_t id, std::uintptr_t low, std::uintptr_t high);

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_PROC_H_
