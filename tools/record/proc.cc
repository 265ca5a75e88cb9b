#include "tools/record/proc.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace sigwalk::tool {

std::string proc_path(pid_t id, const std::string& name) {
  return "/proc/" + std::to_string(id) + '/' + name;
}

std::string read_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::vector<int> numbers_in_folder(const std::string& path) {
  std::vector<int> numbers;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    numbers.push_back(std::atoi(entry->path().filename().c_str()));
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

std::uint64_t number_in_status(const std::string& process, const std::string& field) {
  const std::string status = read_file("/proc/" + process + "/status");
  const std::size_t at = status.find('\n' + field + ':');
  return at != std::string::npos ? std::strtoull(&status[at + field.size() + 2], nullptr, 10) : 0;
}

// glibc gives the kernel a list of robust mutexes for every thread that it starts or forks.
bool is_unknown_to_libc(pid_t tid) {
  void* list = nullptr;
  std::size_t size = 0;
  return syscall(SYS_get_robust_list, tid, &list, &size) == 0 && list == nullptr;
}

// A line is: LOW-HIGH PERMISSIONS OFFSET DEVICE INODE PATH
std::vector<Mapped> mappings_of(pid_t id) {
  std::vector<Mapped> mappings;
  std::ifstream maps(proc_path(id, "maps"));
  for (std::string line; std::getline(maps, line);) {
    Mapped mapped;
    int path_start = 0;
    if (std::sscanf(line.c_str(), "%lx-%lx %*s %lx %*s %lu %n", &mapped.low, &mapped.high,
                    &mapped.offset, &mapped.inode, &path_start) == 4) {
      mapped.path = line.substr(static_cast<std::size_t>(path_start));
      mappings.push_back(mapped);
    }
  }
  return mappings;
}

std::string mapped_file_link(pid_t id, std::uintptr_t low, std::uintptr_t high) {
  std::ostringstream range;
  range << std::hex << "map_files/" << low << '-' << high;
  return proc_path(id, range.str());
}

}  // namespace sigwalk::tool
