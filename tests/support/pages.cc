#include "tests/support/pages.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <initializer_list>

#include "tests/support/scenario.h"

namespace sigwalk::test {
namespace {

// Emulators accept advice that they do not act on.
bool load_faults(const volatile char* page) {
  return status_of_child([&] {
           for (const int signal : {SIGSEGV, SIGBUS}) std::signal(signal, [](int) { _exit(1); });
           static_cast<void>(*page + 1);
         }) != 0;
}

int add_key(Region region, int denied_rights) {
  const long key = syscall(SYS_pkey_alloc, 0, denied_rights);
  if (key < 0) skip("no protection keys here");
  CHECK(syscall(SYS_pkey_mprotect, region.low, region.size, PROT_READ | PROT_WRITE, key) == 0);
  return static_cast<int>(key);
}

}  // namespace

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

Region map(std::size_t size) {
  void* const low =
      mmap(nullptr, size + page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(low != MAP_FAILED);
  CHECK(mprotect(low, size, PROT_READ | PROT_WRITE) == 0);
  return {static_cast<char*>(low), size};
}

void spoil(char* page, BadPage kind) {
  constexpr int kGuardInstall = 102;
  constexpr int kDisableAccess = 1;
  switch (kind) {
    case BadPage::unmapped:
      CHECK(munmap(page, page_size()) == 0);
      break;
    case BadPage::no_access:
      CHECK(mprotect(page, page_size(), PROT_NONE) == 0);
      break;
    case BadPage::guard_region:
      if (madvise(page, page_size(), kGuardInstall) != 0 || !load_faults(page)) {
        skip("no MADV_GUARD_INSTALL here");
      }
      break;
    case BadPage::past_end_of_file: {
      if (is_emulated()) skip("qemu-user crashes when a system call touches such a page");
      const int empty_file = memfd_create("empty", 0);
      CHECK(mmap(page, page_size(), PROT_READ, MAP_SHARED | MAP_FIXED, empty_file, 0) == page);
      close(empty_file);
      break;
    }
    case BadPage::protection_key:
      add_key({page, page_size()}, kDisableAccess);
      break;
  }
}

int add_protection_key(Region region) { return add_key(region, 0); }

void put_record(void* at, std::uintptr_t link, std::uintptr_t return_address) {
  const std::uintptr_t record[] = {link, return_address};
  std::memcpy(at, record, sizeof record);
}

}  // namespace sigwalk::test
