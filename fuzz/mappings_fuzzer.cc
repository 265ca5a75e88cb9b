// Real sequences of map, protect, register, forget and walk, through the public
// API. It keeps the documented contracts and no more: pages are revoked without
// forget() wherever that is allowed. Each result is compared with the model's.

#include <sys/mman.h>

#include <algorithm>
#include <bitset>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <list>
#include <vector>

#include "fuzz/fuzzer.h"
#include "sigwalk/sigwalk.h"
#include "tests/unit/support/array_memory.h"
#include "tests/unit/support/process_memory.h"
#include "tests/unit/support/walk_model.h"

namespace sigwalk::internal {
namespace {

// Far from where the kernel and the sanitizers map things, so that holes stay
// holes. It spans two of the bitmap's chunks.
constexpr std::size_t kPages = 24;
constexpr Address kArenaLow = 0x200000000000 - kPages / 2 * kPageSize;
constexpr Range kArena{kArenaLow, kArenaLow + kPages* kPageSize};

// Pages of the arena.
class PageSet {
 public:
  void assign(Range range, bool value) {
    for (Address page = page_floor(range.low); page < range.high; page += kPageSize) {
      if (kArena.contains(page)) bits_[(page - kArena.low) / kPageSize] = value;
    }
  }

  [[nodiscard]] bool contains(Address address) const {
    return kArena.contains(address) && bits_[(address - kArena.low) / kPageSize];
  }

  // The end of the run of members at `address`; `address` itself if there is none.
  [[nodiscard]] Address streak_end(Address address) const {
    while (contains(address)) address = page_floor(address) + kPageSize;
    return address;
  }

 private:
  std::bitset<kPages> bits_;
};

class MappingsScenario {
 public:
  explicit MappingsScenario(Choices& choices) : choices_(choices) {}

  Verdict run() {
    verdict_.require(system_page_size() == kPageSize, "this target needs 4 KiB pages");
    set_probe(Probe::process_vm_readv);
    forget_all();
    map(kArena);
    while (!choices_.exhausted() && verdict_.broken_rule().empty()) act();
    unmap(kArena);
    return verdict_;
  }

 private:
  struct Stack {
    Range range;
    StackRegistration registration;
  };

  void act() {
    switch (choices_.below(12)) {
      case 0:
        return map(any_pages(8));
      case 1:
        return unmap(any_pages(2));
      case 2:
        return protect(any_pages(2));
      case 3:
        return add_stack(any_pages(8));
      case 4:
        return remove_stacks(any_pages(1));
      case 5:
        return forget_all();
      case 6:
        return set_probe(choices_.among({Probe::process_vm_readv, Probe::rt_sigprocmask}));
      case 7:
        return check_read();
      default:
        return check_walk(choices_.among({Foreign::copy, Foreign::cache, Foreign::stop}));
    }
  }

  Range any_pages(std::size_t most) {
    const Address low = kArena.low + choices_.below(kPages) * kPageSize;
    return {low, lesser(low + (1 + choices_.below(most)) * kPageSize, kArena.high)};
  }

  // Maps each page that is not, and makes all readable.
  void map(Range pages) {
    remove_stacks(pages);
    for (Address page = pages.low; page < pages.high; page += kPageSize) {
      if (mapped_.contains(page)) continue;
      const void* const placed =
          mmap(pointer_to(page), kPageSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      verdict_.require(placed == pointer_to(page), "the arena's addresses are free");
    }
    mapped_.assign(pages, true);
    set_protection(pages, PROT_READ | PROT_WRITE);
  }

  void unmap(Range pages) {
    note_revocation(pages);
    verdict_.require(munmap(pointer_to(pages.low), pages.high - pages.low) == 0, "munmap works");
    mapped_.assign(pages, false);
    readable_.assign(pages, false);
  }

  void protect(Range pages) {
    if (mapped_.streak_end(pages.low) < pages.high) return;
    note_revocation(pages);
    set_protection(pages, PROT_NONE);
  }

  void set_protection(Range pages, int protection) {
    verdict_.require(mprotect(pointer_to(pages.low), pages.high - pages.low, protection) == 0,
                     "mprotect works");
    readable_.assign(pages, protection != PROT_NONE);
  }

  void note_revocation(Range pages) {
    remove_stacks(pages);
    for (Address page = pages.low; page < pages.high; page += kPageSize) {
      if (cached_.contains(page)) owes_forget_ = true;
    }
  }

  void forget_all() {
    forget(pointer_to(kArena.low), kArena.high - kArena.low);
    cached_ = {};
    owes_forget_ = false;
  }

  // A stack may have a guard at its low end, and no other hole.
  void add_stack(Range pages) {
    Address usable = pages.low;
    while (usable < pages.high && !readable_.contains(usable)) usable += kPageSize;
    if (readable_.streak_end(usable) < pages.high) return;
    remove_stacks(pages);
    stacks_.push_back({pages, {pointer_to(pages.low), pages.high - pages.low}});
  }

  void remove_stacks(Range pages) {
    stacks_.remove_if([&](const Stack& stack) {
      return stack.range.low < pages.high && pages.low < stack.range.high;
    });
  }

  [[nodiscard]] Range stack_at(Address address) const {
    const auto stack = std::find_if(stacks_.begin(), stacks_.end(), [&](const Stack& candidate) {
      return candidate.range.contains(address);
    });
    return stack != stacks_.end() ? stack->range : Range{};
  }

  void check_read() {
    const Address from = kArena.low + choices_.below(kPages * kPageSize);
    std::vector<char> copy(1 + choices_.below(20 * kPageSize), 1);
    const std::size_t prefix = lesser(readable_.streak_end(from) - from, copy.size());
    verdict_.require(safe_read(pointer_to(from), copy.data(), copy.size()) == prefix &&
                         std::memcmp(copy.data(), pointer_to(from), prefix) == 0,
                     "safe_read() copies the readable prefix");
    verdict_.require(is_readable(pointer_to(from), copy.size()) == (prefix == copy.size()),
                     "is_readable() tells the truth");
  }

  // The arena as a walk from `start` may read it, with no records yet.
  [[nodiscard]] ArrayMemory model_memory(Foreign foreign, const Registers& start) const {
    const bool stops = foreign == Foreign::stop;
    const Access barred = stops ? Access::forbidden : Access::unreadable;
    const auto live_at = [&](Address sp) {
      return readable_.contains(sp) ? stack_at(sp) : Range{};
    };
    // If the sp is of no use, the first record stands in for it.
    const Range live = live_at(start.sp).empty() ? live_at(start.fp) : live_at(start.sp);
    ArrayMemory memory(kArena.low, kPages, barred);
    for (Address page = kArena.low; page < kArena.high; page += kPageSize) {
      if (!readable_.contains(page) || (stops && !live.contains(page))) {
        memory.set_access(page, barred);
      }
    }
    return memory;
  }

  std::vector<Address> any_records() {
    std::vector<Address> records(1 + choices_.below(12));
    Address next = any_pages(1).low;
    for (Address& record : records) {
      record = next + choices_.below(256) * kWordSize;
      if (choices_.one_in(3)) record = page_ceil(record + 3 * kWordSize) - kRecordSize;
      record += choices_.below(3) * kWordSize;
      next = record + kRecordSize;
    }
    return records;
  }

  void store(Address address, Address word) const {
    if (readable_.contains(address)) *static_cast<Address*>(pointer_to(address)) = word;
  }

  void check_walk(Foreign foreign) {
    const std::vector<Address> records = any_records();
    const Registers start{1, records[0] - choices_.below(3) * kPageSize / 2, records[0]};
    const auto last_link = choices_.among<Address>({0, 0x30, records[0], 0 - kWordSize});
    ArrayMemory memory = model_memory(foreign, start);
    for (std::size_t i = 0; i < records.size(); ++i) {
      memory.write_record(records[i], i + 1 < records.size() ? records[i + 1] : last_link, i + 2);
      store(records[i], memory.word(records[i]));
      store(records[i] + kWordSize, i + 2);
    }

    if (foreign == Foreign::cache && owes_forget_) forget_all();
    std::vector<Frame> frames;
    frames.reserve(records.size() + 1);
    errno = EDOM;
    const Trace trace =
        walk(start, [&](const Frame& frame) { frames.push_back(frame); }, {0, foreign});
    verdict_.require(errno == EDOM, "errno is left alone");
    compare(frames, trace.stop, model_walk(memory, start));

    for (const Address record : records) {
      store(record, 0);
      store(record + kWordSize, 0);
      if (foreign == Foreign::cache) note_cached(record);
    }
  }

  // A walk reads a record, and may look for a signal's context beside it.
  void note_cached(Address record) {
    const Address context = SignalContext::beside(record);
    cached_.assign({record, record + kRecordSize}, true);
    cached_.assign({context, context + arch::kContextPc}, true);
  }

  void compare(const std::vector<Frame>& frames, Stop stop, const ModelWalk& expected) {
    const std::size_t depth = frames.size();
    const auto unmatched = std::mismatch(frames.begin(), frames.end(), expected.frames.begin(),
                                         expected.frames.end(), same_frame);
    verdict_.require(unmatched.first == frames.end(), "the frames are the model's");
    if (depth == expected.frames.size() && stop == expected.stop) return;

    // The model knows no stacks, and a walk may refuse a link into or out of a registered one.
    verdict_.require(stop == Stop::end_of_chain && depth >= 2 &&
                         stack_at(frames.back().frame_address).low !=
                             stack_at(frames[depth - 2].frame_address).low,
                     "the walk ends where the model's does");
  }

  Choices& choices_;
  Verdict verdict_;
  PageSet mapped_;
  PageSet readable_;
  PageSet cached_;  // What Foreign::cache may have read since the last forget().
  bool owes_forget_ = false;
  std::list<Stack> stacks_;
};

}  // namespace
}  // namespace sigwalk::internal

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return sigwalk::internal::fuzz<sigwalk::internal::MappingsScenario>(data, size);
}
