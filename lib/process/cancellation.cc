#include "lib/process/cancellation.h"

#include <atomic>

#include "lib/process/finally.h"
#include "sigwalk/internal/memory/load.h"
#include "sigwalk/internal/os/system_calls.h"

namespace sigwalk::internal {
namespace {

// glibc has these flags in one word of the thread's descriptor, and no function that reads them.
constexpr std::uint32_t kAsynchronousFlag = 2;
constexpr std::uint32_t kCancelledFlag = 8;

// 0 if there is no such word. All threads find the same, so it orders nothing.
std::atomic<std::size_t> flags_offset{0};

std::uint32_t descriptor_word(std::size_t offset) {
  std::uint32_t word = 0;
  if (offset != 0) load_bytes(Address(pthread_self()) + offset, &word, sizeof word);
  return word;
}

bool is_cancelled() { return (descriptor_word(flags_offset) & kCancelledFlag) != 0; }

}  // namespace

void prepare_without_cancellation() {
#ifdef __GLIBC__
  const Uncancellable uncancellable;
  constexpr std::size_t kLeastDescriptorSize = 1024;
  for (std::size_t offset = 4; offset < kLeastDescriptorSize && flags_offset == 0; offset += 4) {
    int type = 0;
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
    const std::uint32_t before = descriptor_word(offset);
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, nullptr);
    if (before - descriptor_word(offset) == kAsynchronousFlag) flags_offset = offset;
    pthread_setcanceltype(type, nullptr);
  }
#endif
}

void without_cancellation(Callback<void()> work) {
  const bool was_cancelled = is_cancelled();
  int state = 0;
  int type = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
  // Before glibc 2.41, a cancellation point of a thread of the deferred type waits for any
  // kCancelSignal that is on its way, and here that would be for ever.
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
  const auto restore = [&] {
    // This acts on a cancellation only if the interrupted code could be cancelled anywhere.
    pthread_setcanceltype(type, nullptr);
    pthread_setcancelstate(state, nullptr);
    // pthread_cancel sent no signal while the state was disabled. Since 2.41 only that signal
    // ends a blocked call, which the kernel will restart without a look at the flags.
    if (state == PTHREAD_CANCEL_DISABLE || was_cancelled || !is_cancelled()) return;
    arch::system_call(SYS_tgkill, static_cast<Address>(os::process_id()),
                      static_cast<Address>(os::thread_id()), kCancelSignal);
  };
  call_and_finally(work, restore);
}

}  // namespace sigwalk::internal
