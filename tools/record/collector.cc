#include "tools/record/collector.h"

#include <sys/shm.h>

#include <algorithm>
#include <cstring>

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

}  // namespace

Collector::Collector(std::chrono::nanoseconds period)
    : mailbox_id_(shmget(IPC_PRIVATE, sizeof(Mailbox), IPC_CREAT | SHM_NORESERVE | 0600)) {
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
  profile_.period = period;
}

Collector::~Collector() { shmdt(mailbox_); }

void Collector::collect() {
  for (std::size_t i = 0; i < Mailbox::kSlots; ++i) {
    if (mailbox_->states[i].load(std::memory_order_acquire) != SlotState::full) continue;
    if (!add_sample({mailbox_->slots[i].bytes, sizeof(Slot)})) ++profile_.dropped;
    mailbox_->states[i].store(SlotState::empty, std::memory_order_release);
  }
}

bool Collector::add_sample(std::string_view bytes) {
  SlotReader slot(bytes);
  const auto header = slot.take<SampleHeader>();
  const Tally tally{1, std::chrono::nanoseconds(header.nanoseconds)};
  if (header.depth > kMaxDepth || tally.time.count() < 0 || tally.time > std::chrono::hours(24)) {
    return false;
  }
  SlotReader addresses(slot.take(header.depth * sizeof(std::uintptr_t)));

  std::vector<std::pair<ModuleHeader, std::size_t>> modules;
  while (modules.size() < header.modules) {
    const auto module = slot.take<ModuleHeader>();
    const std::string_view build_id = slot.take(module.build_id_size);
    const std::string_view path = slot.take(module.path_size);
    if (slot.has_failed()) return false;
    modules.emplace_back(module, mapping_id(path, build_id));
  }

  std::vector<std::uint32_t> stack;
  stack.reserve(header.depth + 1);
  while (stack.size() < header.depth) {
    const auto address = addresses.take<std::uintptr_t>();
    const auto module = std::find_if(modules.begin(), modules.end(), [&](const auto& entry) {
      return entry.first.low <= address && address < entry.first.high;
    });
    stack.push_back(module != modules.end() ? location(module->second, address - module->first.bias)
                                            : marker("[unknown]"));
  }
  if (header.stop == Stop::buffer_full) {
    ++profile_.cut;
    stack.push_back(marker("[cut]"));
  } else if (header.stop != Stop::root || stack.empty()) {
    stack.push_back(marker("[incomplete]"));
  } else {
    ++profile_.complete;
  }
  stacks_[stack] += tally;
  profile_.total += tally;
  return true;
}

std::size_t Collector::mapping_id(std::string_view path, std::string_view build_id) {
  const auto [entry, is_new] =
      mapping_ids_.try_emplace({std::string(path), std::string(build_id)}, modules_.size() + 1);
  if (is_new) modules_.emplace_back(entry->first.first, entry->first.second);
  return entry->second;
}

std::uint32_t Collector::location(std::size_t mapping_id, std::uint64_t address) {
  const auto [entry, is_new] = locations_.try_emplace(
      {mapping_id, address}, static_cast<std::uint32_t>(profile_.locations.size()));
  if (is_new) profile_.locations.push_back({mapping_id, address, {}});
  return entry->second;
}

std::uint32_t Collector::marker(const char* name) {
  const auto [entry, is_new] =
      markers_.try_emplace(name, static_cast<std::uint32_t>(profile_.locations.size()));
  if (is_new) profile_.locations.push_back({0, 0, {{name, "", 0}}});
  return entry->second;
}

Profile Collector::finish() && {
  mailbox_->is_closed.store(true, std::memory_order_relaxed);
  collect();
  for (const std::atomic<SlotState>& state : mailbox_->states) {
    if (state.load(std::memory_order_relaxed) != SlotState::empty) ++profile_.dropped;
  }
  profile_.dropped += mailbox_->dropped.load(std::memory_order_relaxed);
  profile_.samplers_started = mailbox_->samplers_started.load(std::memory_order_relaxed);
  profile_.samplers_failed = mailbox_->samplers_failed.load(std::memory_order_relaxed);

  for (const Module& module : modules_) profile_.mappings.push_back(module.mapping());
  for (Location& location : profile_.locations) {
    if (location.mapping_id != 0) {
      location.lines = modules_[location.mapping_id - 1].describe(location.address);
    }
  }
  while (!stacks_.empty()) {
    auto stack = stacks_.extract(stacks_.begin());
    profile_.stacks.push_back({std::move(stack.key()), stack.mapped()});
  }
  return std::move(profile_);
}

}  // namespace sigwalk::tool
