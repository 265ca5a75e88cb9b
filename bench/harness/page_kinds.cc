#include "bench/harness/page_kinds.h"

#include <sys/mman.h>
#include <unistd.h>

#include "bench/harness/mapping.h"

namespace sigwalk::bench {
namespace {

// Newer than some distributions' headers, and the same on every CPU.
constexpr int kMadvGuardInstall = 102;
constexpr long kSysMemfdSecret = 447;

char* map_page(int protection, int flags, int file) {
  void* const page = mmap(nullptr, page_size(), protection, flags, file, 0);
  return page == MAP_FAILED ? nullptr : static_cast<char*>(page);
}

char* written(char* page) {
  if (page != nullptr) *page = 1;
  return page;
}

char* ordinary() {
  return written(map_page(PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1));
}

// An ordinary page after `change`, which returns 0 on success.
template <class Change>
char* changed_by(Change change) {
  char* const page = ordinary();
  return page != nullptr && change(page, page_size()) == 0 ? page : nullptr;
}

char* unmapped() { return changed_by(munmap); }

template <int kProtection>
char* protected_as() {
  return changed_by([](char* page, std::size_t size) { return mprotect(page, size, kProtection); });
}

char* guard() {
  return changed_by(
      [](char* page, std::size_t size) { return madvise(page, size, kMadvGuardInstall); });
}

char* past_end_of_file() { return map_page(PROT_READ, MAP_SHARED, memfd_create("empty", 0)); }

char* behind_protection_key() {
  return changed_by([](char* page, std::size_t size) {
    const int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    return key < 0 ? -1 : pkey_mprotect(page, size, PROT_READ | PROT_WRITE, key);
  });
}

char* secret() {
  const auto file = static_cast<int>(syscall(kSysMemfdSecret, 0));
  if (file < 0 || ftruncate(file, static_cast<off_t>(page_size())) != 0) return nullptr;
  return written(map_page(PROT_READ | PROT_WRITE, MAP_SHARED, file));
}

}  // namespace

std::vector<PageKind> page_kinds() {
  return {{"ordinary", ordinary},
          {"unmapped", unmapped},
          {"PROT_NONE", protected_as<PROT_NONE>},
          {"execute_only", protected_as<PROT_EXEC>},
          {"write_only", protected_as<PROT_WRITE>},
          {"MADV_GUARD_INSTALL", guard},
          {"file_past_its_end", past_end_of_file},
          {"protection_key", behind_protection_key},
          {"memfd_secret", secret}};
}

}  // namespace sigwalk::bench
