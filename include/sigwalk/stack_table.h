// Gives each distinct stack a 32-bit id, so that a profiler need keep no more than that for each
// event. Header-only.
//
//   sigwalk::StackTable table(100'000);
//   std::vector<std::atomic<long>> counts(table.id_limit());
//
//   ++counts[table.intern(pcs, depth)];  // In any thread or signal handler.
//
//   table.for_each([&](std::uint32_t id, sigwalk::StackView stack) { print(stack, counts[id]); });
//
// Make and destroy it outside signal handlers, while nothing uses it. All else is lock-free and
// async-signal-safe, makes no system call, and may run on any number of threads at once.

#ifndef SIGWALK_STACK_TABLE_H_
#define SIGWALK_STACK_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <system_error>

#include "sigwalk/internal/config.h"
#include "sigwalk/internal/stack_set.h"
#include "sigwalk/stack_view.h"

namespace sigwalk {

class StackTable {
 public:
  // The id of each stack that found no room. No other has it.
  SIGWALK_INTERNAL_HIDDEN static constexpr std::uint32_t kFull = 0;

  // Has room for `max_stacks`, if they have no more than `mean_depth` frames on average. It takes
  // address space from mmap, never from malloc. Of memory it soon takes 12 bytes for each of
  // `max_stacks`, and then 8 for each stack and each frame.
  SIGWALK_INTERNAL_HIDDEN explicit StackTable(std::size_t max_stacks,
                                              std::size_t mean_depth = 64) noexcept
      : error_(internal::StackSet::create(max_stacks, mean_depth, set_)) {}

  StackTable(const StackTable&) = delete;
  StackTable& operator=(const StackTable&) = delete;
  SIGWALK_INTERNAL_HIDDEN ~StackTable() { internal::StackSet(set_).destroy(); }

  // False if the constructor failed. The table is then full from the start.
  SIGWALK_INTERNAL_HIDDEN explicit operator bool() const noexcept { return error_ == 0; }

  // Why it failed:
  //   invalid_argument   `max_stacks` is above 2^31, or there would be more than 2^39 frames
  //   not_enough_memory
  [[nodiscard]] SIGWALK_INTERNAL_HIDDEN std::error_code error() const noexcept {
    return error_ != 0 ? std::error_code(error_, std::generic_category()) : std::error_code();
  }

  // Equal stacks get equal ids, and different stacks never do. A new stack for which there is no
  // room gets kFull; those that the table has stay, and are still found. A null `pcs` is the empty
  // stack, which has an id like any other.
  SIGWALK_INTERNAL_HIDDEN std::uint32_t intern(void* const* pcs, std::size_t depth) noexcept {
    return internal::StackSet(set_).intern(pcs, pcs != nullptr ? depth : 0);
  }

  // The addresses stay where they are for the table's life. They are null for kFull, and for any
  // other number that is no stack's id.
  [[nodiscard]] SIGWALK_INTERNAL_HIDDEN StackView stack(std::uint32_t id) const noexcept {
    StackView view;
    view.pcs = internal::StackSet(set_).find(id, view.depth);
    return view;
  }

  // Calls visit(id, StackView) once for each stack, in order of id. One that is added meanwhile may
  // be left out.
  template <class Visit>
  SIGWALK_INTERNAL_HIDDEN void for_each(Visit&& visit) const {
    for (std::uint32_t id = 0; id < id_limit(); ++id) {
      if (const StackView view = stack(id); view.pcs != nullptr) visit(id, view);
    }
  }

  // All ids are below this, kFull too, so they can index an array. It is about 1.5 * max_stacks.
  [[nodiscard]] SIGWALK_INTERNAL_HIDDEN std::uint32_t id_limit() const noexcept {
    return set_.slot_count + 1;
  }

  // How many stacks it has.
  [[nodiscard]] SIGWALK_INTERNAL_HIDDEN std::size_t size() const noexcept {
    return set_.stacks.load(std::memory_order_relaxed);
  }

  // How often intern() has returned kFull.
  [[nodiscard]] SIGWALK_INTERNAL_HIDDEN std::uint64_t refused() const noexcept {
    return set_.refused.load(std::memory_order_relaxed);
  }

 private:
  mutable internal::StackSetData set_;
  int error_;
};

}  // namespace sigwalk

#endif  // SIGWALK_STACK_TABLE_H_
