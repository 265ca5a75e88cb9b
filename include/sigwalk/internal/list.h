#ifndef SIGWALK_INTERNAL_LIST_H_
#define SIGWALK_INTERNAL_LIST_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <type_traits>
#include <utility>

namespace sigwalk::internal {

// A parameter that takes a list in braces, an array or a vector. It refers to the caller's
// elements, and so is good only until the call returns.
template <class T>
class List {
 public:
  constexpr List() noexcept = default;
  constexpr List(const std::initializer_list<T>& items) noexcept
      : List(items.begin(), items.size()) {}

  // A template, so that {0, 5} is never taken for a null pointer and a size.
  template <class Item, class = std::enable_if_t<std::is_same_v<Item, T>>>
  constexpr List(const Item* data, std::size_t size) noexcept
      : data_(data), size_(data != nullptr ? size : 0) {}

  template <class Container, class = std::enable_if_t<std::is_convertible_v<
                                 decltype(std::data(std::declval<const Container&>())), const T*>>>
  constexpr List(const Container& items) noexcept : List(std::data(items), std::size(items)) {}

  [[nodiscard]] constexpr const T* begin() const noexcept { return data_; }
  [[nodiscard]] constexpr const T* end() const noexcept { return data_ + size_; }
  [[nodiscard]] constexpr std::size_t size() const noexcept { return size_; }

 private:
  const T* data_ = nullptr;
  std::size_t size_ = 0;
};

// A List<std::int64_t> that also takes, in braces, what would otherwise each need a cast: integers
// of any type, and durations.
class NumberList {
 public:
  struct Number {
    // One that does not fit becomes INT64_MIN, whose size is over 63 bits too.
    template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
    constexpr Number(Integer given) noexcept : value(static_cast<std::int64_t>(given)) {
      if (std::is_unsigned_v<Integer> && value < 0) value = INT64_MIN;
    }
    template <class Count, class Unit>
    constexpr Number(std::chrono::duration<Count, Unit> given) noexcept
        : value(std::chrono::nanoseconds(given).count()) {}

    std::int64_t value;
  };

  constexpr NumberList(const std::initializer_list<Number>& numbers) noexcept : braced_(numbers) {}
  constexpr NumberList(const std::int64_t* data, std::size_t size) noexcept : stored_(data, size) {}
  template <class Container,
            class = std::enable_if_t<std::is_convertible_v<const Container&, List<std::int64_t>>>>
  constexpr NumberList(const Container& numbers) noexcept : stored_(numbers) {}

  [[nodiscard]] constexpr std::size_t size() const noexcept {
    return braced_.size() + stored_.size();
  }
  constexpr std::int64_t operator[](std::size_t index) const noexcept {
    return braced_.size() != 0 ? braced_.begin()[index].value : stored_.begin()[index];
  }

 private:
  List<Number> braced_;
  List<std::int64_t> stored_;
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_INTERNAL_LIST_H_
