#include "tools/record/perf_map.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <charconv>
#include <cstring>
#include <fstream>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "tools/record/descriptor.h"

namespace sigwalk::tool {
namespace {

struct GeneratedFunction {
  std::uintptr_t low;
  std::uintptr_t high;
  std::string name;
};

// Takes a hexadecimal number and the blanks after it. The JVM writes "0x", and Node.js does not.
std::optional<std::uintptr_t> take_hexadecimal(std::string_view& line) {
  if (line.substr(0, 2) == "0x") line.remove_prefix(2);
  std::uintptr_t number = 0;
  const auto [end, error] = std::from_chars(line.begin(), line.end(), number, 16);
  const auto digits = static_cast<std::size_t>(end - line.begin());
  const std::size_t rest = line.find_first_not_of(" \t", digits);
  if (error != std::errc() || rest == digits || rest == std::string_view::npos) return std::nullopt;
  line.remove_prefix(rest);
  return number;
}

std::optional<GeneratedFunction> parse_map_line(std::string_view line) {
  line = line.substr(0, line.find('\r'));
  const std::optional<std::uintptr_t> low = take_hexadecimal(line);
  const std::optional<std::uintptr_t> size = take_hexadecimal(line);
  if (!low || !size || *low + *size < *low) return std::nullopt;
  return GeneratedFunction{*low, *low + *size, std::string(line)};
}

// Anyone can put anything in /tmp. O_PATH opens no FIFO or device.
std::ifstream open_perf_map(pid_t pid, std::chrono::system_clock::time_point since) {
  const std::string path = "/tmp/perf-" + std::to_string(pid) + ".map";
  const Descriptor file(open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  // Under root, the program may have become any user. File times are coarser than the clock.
  const bool is_trusted = fstat(file.number(), &status) == 0 && S_ISREG(status.st_mode) &&
                          (status.st_uid == geteuid() || geteuid() == 0) &&
                          status.st_mtime + 1 >= std::chrono::system_clock::to_time_t(since);
  return is_trusted ? std::ifstream("/proc/self/fd/" + std::to_string(file.number()))
                    : std::ifstream();
}

}  // namespace

std::map<std::uintptr_t, std::string> names_in_perf_map(
    pid_t pid, std::set<std::uintptr_t> addresses, std::chrono::system_clock::time_point since) {
  std::vector<GeneratedFunction> functions;  // Those that have one of the addresses.
  std::ifstream file = open_perf_map(pid, since);
  // A longer line is cut.
  for (char line[1024]; file.is_open() && file.peek() != EOF;) {
    file.get(line, sizeof line);
    file.clear();
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    std::optional<GeneratedFunction> function = parse_map_line(line);
    if (function && addresses.lower_bound(function->low) != addresses.lower_bound(function->high)) {
      functions.push_back(std::move(*function));
    }
  }
  std::map<std::uintptr_t, std::string> names;
  for (auto function = functions.rbegin(); function != functions.rend(); ++function) {
    auto address = addresses.lower_bound(function->low);
    while (address != addresses.end() && *address < function->high) {
      names.emplace(*address, function->name);
      address = addresses.erase(address);
    }
  }
  return names;
}

}  // namespace sigwalk::tool
