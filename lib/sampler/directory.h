#ifndef SIGWALK_LIB_SAMPLER_DIRECTORY_H_
#define SIGWALK_LIB_SAMPLER_DIRECTORY_H_

#include <array>
#include <atomic>
#include <cstddef>

namespace sigwalk::internal {

// Pointers by small number. One thread writes at a time; handlers read at any time.
template <class T>
class Directory {
 public:
  Directory() = default;
  Directory(const Directory&) = delete;
  Directory& operator=(const Directory&) = delete;
  ~Directory() {
    for (auto& page : pages_) delete page.load();
  }

  // Any number is safe.
  [[nodiscard]] T* find(int number) const noexcept {
    const auto index = static_cast<std::size_t>(number);
    if (index >= kSize * kSize) return nullptr;
    const Page* const page = pages_[index / kSize].load(std::memory_order_acquire);
    return page != nullptr ? (*page)[index % kSize].load(std::memory_order_acquire) : nullptr;
  }

  // False if the number is out of range.
  bool set(int number, T* value) {
    const auto index = static_cast<std::size_t>(number);
    if (index >= kSize * kSize) return false;
    std::atomic<Page*>& page = pages_[index / kSize];
    if (page.load() == nullptr) page.store(new Page{});
    (*page.load())[index % kSize].store(value);
    return true;
  }

 private:
  static constexpr std::size_t kSize = 2048;

  // At both levels a store releases what it points at, to handlers on any thread.
  using Page = std::array<std::atomic<T*>, kSize>;
  std::array<std::atomic<Page*>, kSize> pages_{};
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_SAMPLER_DIRECTORY_H_
