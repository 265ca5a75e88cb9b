#include "tools/record/stacks.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <string_view>

#include "tools/record/perf_map.h"

namespace sigwalk::tool {
namespace {

class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool is_done() const { return rest_.empty(); }
  [[nodiscard]] bool has_failed() const { return has_failed_; }

  std::string_view take(std::size_t size) {
    has_failed_ = has_failed_ || size > rest_.size();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <class T>
  T take() {
    T value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

 private:
  std::string_view rest_;
  bool has_failed_ = false;
};

std::string hexadecimal(std::string_view bytes) {
  constexpr char kDigits[] = "0123456789abcdef";
  std::string text;
  for (const char byte : bytes) text += {kDigits[byte >> 4 & 0xf], kDigits[byte & 0xf]};
  return text;
}

}  // namespace

// Empty if the sample is damaged.
std::vector<Stacks::Frame> Stacks::frames_of(const Letter& sample) {
  ByteReader body(sample.body);
  ByteReader addresses(body.take(sample.header.depth * sizeof(std::uintptr_t)));
  std::vector<std::pair<ModuleHeader, ModuleFiles::File*>> modules;
  while (!body.is_done()) {
    PostedModule module{body.take<ModuleHeader>(), {}, {}};
    module.build_id = hexadecimal(body.take(module.header.build_id_size));
    module.path = body.take(module.header.path_size);
    if (body.has_failed()) break;
    modules.emplace_back(module.header, &files_.file_of(module, sample.header));
  }
  std::vector<Frame> frames;
  while (!addresses.is_done() && !body.has_failed()) {
    const auto address = addresses.take<std::uintptr_t>();
    Frame& frame = frames.emplace_back(address);
    for (const auto& [module, file] : modules) {
      if (module.low <= address && address < module.high) {
        frame = files_.locate(*file, address - module.bias);
      }
    }
  }
  return frames;
}

void Stacks::add(const Letter& sample) {
  const Header& header = sample.header;
  const std::chrono::nanoseconds time(header.nanoseconds);
  std::vector<Frame> frames = frames_of(sample);
  if (frames.empty() || time.count() < 0 || time > std::chrono::hours(24)) {
    ++summary_.dropped;
    return;
  }
  const bool is_cut = header.stop == Stop::buffer_full;
  const bool is_complete = header.stop == Stop::root;
  if (!is_complete) frames.emplace_back(profile_.locate_by_name(is_cut ? "[cut]" : "[incomplete]"));
  summary_.cut += is_cut ? 1 : 0;
  summary_.complete += is_complete ? 1 : 0;

  Thread thread;
  if (has_labels_) thread = {header.tid, text_of(header.process_name), text_of(header.thread_name)};
  std::vector<Profile::Location> stack;
  for (const Frame& frame : frames) {
    if (const auto* location = std::get_if<Profile::Location>(&frame)) stack.push_back(*location);
  }
  if (stack.size() == frames.size()) return add_to_profile(header.pid, thread, stack, {1, time});
  if (watched_.count(header.pid) == 0 && has_mailbox(header.tid, header.mailbox_address)) {
    watched_.insert(header.pid);
  }
  Sum& sum = waiting_[header.pid][{thread, frames}];
  sum = {sum.samples + 1, sum.time + time};
}

void Stacks::add_to_profile(pid_t pid, const Thread& thread,
                            const std::vector<Profile::Location>& stack, Sum sum) {
  const auto& [tid, process_name, thread_name] = thread;
  const Label labels[] = {
      {"pid", pid}, {"tid", tid}, {"process", process_name}, {"thread", thread_name}};
  const auto count = static_cast<std::uint64_t>(sum.samples);
  if (profile_.add_locations(stack, {sum.samples, sum.time},
                             {labels, has_labels_ ? std::size(labels) : 0})) {
    summary_.dropped += count;
    return;
  }
  summary_.samples += count;
  summary_.sampled_time += sum.time;
  summary_.own_times[stack.front()] += sum.time;
}

void Stacks::settle(pid_t pid, const Waiting& stacks) {
  std::set<std::uintptr_t> addresses;
  for (const auto& [key, sum] : stacks) {
    for (const Frame& frame : key.second) {
      if (const auto* address = std::get_if<std::uintptr_t>(&frame)) addresses.insert(*address);
    }
  }
  std::map<std::uintptr_t, std::string> names = names_in_perf_map(pid, addresses, start_);
  for (const auto& [key, sum] : stacks) {
    std::vector<Profile::Location> stack;
    for (const Frame& frame : key.second) {
      const auto* const address = std::get_if<std::uintptr_t>(&frame);
      // An empty name gives "[unknown]".
      stack.push_back(address != nullptr ? profile_.locate_by_name(names[*address])
                                         : std::get<Profile::Location>(frame));
    }
    add_to_profile(pid, key.first, stack, sum);
  }
}

void Stacks::settle_ended_processes() {
  for (auto pid = watched_.begin(); pid != watched_.end();) {
    const bool has_ended = kill(*pid, 0) != 0 && errno == ESRCH;
    if (has_ended) settle(*pid, waiting_.extract(*pid).mapped());
    pid = has_ended ? watched_.erase(pid) : std::next(pid);
  }
}

void Stacks::settle_all() {
  for (const auto& [pid, stacks] : waiting_) settle(pid, stacks);
  waiting_.clear();
  watched_.clear();
}

}  // namespace sigwalk::tool
