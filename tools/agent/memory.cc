#include "tools/agent/memory.h"

#include <sys/mman.h>
#include <sys/shm.h>

#include <cstdlib>

#include "sigwalk/internal/zero_filled.h"
#include "tools/agent/agent.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("hidden")]] char __bss_start[], _end[];

namespace sigwalk::tool {
namespace {

// A scaled-up .bss, in which only the ZeroFilled objects are used.
char* caches = nullptr;

// On a page that the kernel zeroes in every copy of the process.
bool* is_known_process = nullptr;

std::size_t offset_in_caches(const void* model) {
  return internal::kModelScale *
         (reinterpret_cast<std::uintptr_t>(model) - reinterpret_cast<std::uintptr_t>(__bss_start));
}

void* map_zeros(std::size_t size) {
  void* const memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return memory != MAP_FAILED ? memory : nullptr;
}

}  // namespace

bool attach_mailbox() {
  const char* const variable = std::getenv(kMailboxVariable);
  if (variable == nullptr) return false;
  const int id = std::atoi(variable);
  // The recorder may be long gone, and the id another segment's.
  shmid_ds status{};
  if (shmctl(id, IPC_STAT, &status) != 0 || status.shm_segsz != sizeof(Mailbox)) return false;
  auto* const attached = static_cast<Mailbox*>(shmat(id, nullptr, 0));
  if (reinterpret_cast<std::intptr_t>(attached) == -1) return false;
  if (attached->magic != Mailbox::kMagic || !attached->is_attended()) {
    shmdt(attached);
    return false;
  }
  agent.mailbox = attached;
  agent.has_memory = true;
  return true;
}

bool map_caches() {
  caches = static_cast<char*>(map_zeros(offset_in_caches(_end)));
  is_known_process = static_cast<bool*>(map_zeros(sizeof(bool)));
  if (is_known_process == nullptr) return false;
  madvise(is_known_process, sizeof(bool), MADV_WIPEONFORK);
  acknowledge_copy();
  return caches != nullptr;
}

void give_memory_back() {
  if (!agent.has_memory.exchange(false)) return;
  if (caches != nullptr) munmap(caches, offset_in_caches(_end));
  shmdt(agent.mailbox);
}

bool is_unknown_copy() { return is_known_process != nullptr && !*is_known_process; }

void acknowledge_copy() { *is_known_process = true; }

}  // namespace sigwalk::tool

void* sigwalk::internal::object_of_model(void* model) noexcept {
  return tool::caches + tool::offset_in_caches(model);
}
