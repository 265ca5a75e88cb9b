#ifndef SIGWALK_LIB_PROFILE_INTERNER_H_
#define SIGWALK_LIB_PROFILE_INTERNER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <vector>

namespace sigwalk::internal::profile {

// After this, so many push_back() calls cannot fail for want of memory.
template <class T>
void make_room(std::vector<T>& items, std::size_t count = 1) {
  if (items.capacity() - items.size() < count) items.reserve(2 * items.size() + count);
}

// Numbers distinct strings from 0. If it runs out of memory, it stays as it was.
class Interner {
 public:
  Interner() = default;
  Interner(const Interner&) = delete;
  Interner& operator=(const Interner&) = delete;

  std::uint32_t intern(const std::string& bytes) {
    make_room(by_id_);
    const auto [entry, is_new] = ids_.try_emplace(bytes, static_cast<std::uint32_t>(by_id_.size()));
    if (is_new) by_id_.push_back(&entry->first);
    return entry->second;
  }

  [[nodiscard]] std::size_t size() const { return by_id_.size(); }
  const std::string& operator[](std::size_t id) const { return *by_id_[id]; }

 private:
  std::unordered_map<std::string, std::uint32_t> ids_;
  std::vector<const std::string*> by_id_;
};

// With these two, a string is a list of plain values, which an Interner can number.

template <class T>
void pack(std::string& bytes, const T& value) {
  static_assert(std::has_unique_object_representations_v<T>);
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class T>
T unpack(std::string_view& bytes) {
  T value;
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_INTERNER_H_
