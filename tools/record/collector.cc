#include "tools/record/collector.h"

#include <sys/shm.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "tools/record/failure.h"

namespace sigwalk::tool {
namespace {

// The program can scribble on the mailbox, so no size in it is trusted.
class SlotReader {
 public:
  explicit SlotReader(std::string_view bytes) : rest_(bytes) {}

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

struct PostedModule {
  ModuleHeader header;
  std::string build_id;
  std::string_view path;
};

std::string hexadecimal(std::string_view bytes) {
  constexpr char kDigits[] = "0123456789abcdef";
  std::string text;
  for (const char byte : bytes) text += {kDigits[byte >> 4 & 0xf], kDigits[byte & 0xf]};
  return text;
}

}  // namespace

Collector::Collector(std::chrono::nanoseconds period, Profile& profile)
    : mailbox_id_(shmget(IPC_PRIVATE, sizeof(Mailbox), IPC_CREAT | SHM_NORESERVE | 0600)),
      profile_(profile) {
  if (mailbox_id_ < 0) throw system_failure("cannot create shared memory");
  mailbox_ = static_cast<Mailbox*>(shmat(mailbox_id_, nullptr, 0));
  const int error = errno;
  // Linux lets agents attach it for as long as anyone has it attached.
  shmctl(mailbox_id_, IPC_RMID, nullptr);
  if (reinterpret_cast<std::intptr_t>(mailbox_) == -1) {
    throw system_failure("cannot attach shared memory", error);
  }
  mailbox_->magic = Mailbox::kMagic;
  mailbox_->period_nanoseconds = period.count();
}

Collector::~Collector() { shmdt(mailbox_); }

void Collector::collect() {
  for (std::size_t i = 0; i < Mailbox::kSlots; ++i) {
    if (mailbox_->states[i].load(std::memory_order_acquire) != SlotState::full) continue;
    if (!add_sample({mailbox_->slots[i].bytes, sizeof(Slot)})) ++summary_.dropped;
    mailbox_->states[i].store(SlotState::empty, std::memory_order_release);
  }
}

bool Collector::add_sample(std::string_view bytes) {
  SlotReader slot(bytes);
  const auto header = slot.take<SampleHeader>();
  const std::chrono::nanoseconds time(header.nanoseconds);
  if (header.depth > kMaxDepth || time.count() < 0 || time > std::chrono::hours(24)) return false;
  SlotReader addresses(slot.take(header.depth * sizeof(std::uintptr_t)));

  std::vector<PostedModule> modules;
  while (modules.size() < header.modules) {
    const auto module = slot.take<ModuleHeader>();
    const std::string_view build_id = slot.take(module.build_id_size);
    modules.push_back({module, hexadecimal(build_id), slot.take(module.path_size)});
    if (slot.has_failed()) return false;
  }

  std::vector<Profile::Location> stack;
  stack.reserve(header.depth + 1);
  while (stack.size() < header.depth) {
    const auto address = addresses.take<std::uintptr_t>();
    const auto module = std::find_if(modules.begin(), modules.end(), [&](const PostedModule& one) {
      return one.header.low <= address && address < one.header.high;
    });
    stack.push_back(
        module != modules.end()
            ? profile_.locate_in_file(module->path, module->build_id, address - module->header.bias)
            : profile_.locate_by_name("[unknown]"));
  }
  const bool is_cut = header.stop == Stop::buffer_full;
  const bool is_complete = header.stop == Stop::root && !stack.empty();
  if (!is_complete) stack.push_back(profile_.locate_by_name(is_cut ? "[cut]" : "[incomplete]"));
  if (profile_.add_locations(stack, {1, time})) return false;

  ++summary_.samples;
  summary_.cut += is_cut ? 1 : 0;
  summary_.complete += is_complete ? 1 : 0;
  summary_.sampled_time += time;
  summary_.own_times[stack.front()] += time;
  return true;
}

Summary Collector::finish() && {
  mailbox_->is_closed.store(true, std::memory_order_relaxed);
  collect();
  for (const std::atomic<SlotState>& state : mailbox_->states) {
    if (state.load(std::memory_order_relaxed) != SlotState::empty) ++summary_.dropped;
  }
  summary_.dropped += mailbox_->dropped.load(std::memory_order_relaxed);
  summary_.samplers_started = mailbox_->samplers_started.load(std::memory_order_relaxed);
  summary_.samplers_failed = mailbox_->samplers_failed.load(std::memory_order_relaxed);
  return std::move(summary_);
}

}  // namespace sigwalk::tool
