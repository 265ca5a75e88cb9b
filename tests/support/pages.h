// Memory, and the ways in which it goes bad.

#ifndef SIGWALK_TESTS_SUPPORT_PAGES_H_
#define SIGWALK_TESTS_SUPPORT_PAGES_H_

#include <cstddef>
#include <cstdint>

namespace sigwalk::test {

// Room for a sanitizer's TLS and the largest page size.
inline constexpr std::size_t kStackSize = std::size_t{2} << 20;

std::size_t page_size();

inline std::uintptr_t address(const volatile void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

struct Region {
  char* low;
  std::size_t size;

  [[nodiscard]] char* high() const { return low + size; }
};

// Zeroed, writable, never freed unless the test does it, and with a PROT_NONE
// page above it.
Region map(std::size_t size);

enum class BadPage { unmapped, no_access, guard_region, past_end_of_file, protection_key };

// Makes loads from `page` fault, or skips the scenario if the machine cannot.
void spoil(char* page, BadPage kind);

// Puts `region` under a protection key that this thread may use, and its signal
// handlers may not. Skips the scenario if the machine has no keys.
int add_protection_key(Region region);

// Writes a frame record.
void put_record(void* at, std::uintptr_t link, std::uintptr_t return_address);

}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_SUPPORT_PAGES_H_
