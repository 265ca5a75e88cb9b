// A file descriptor that closes itself.

#ifndef SIGWALK_TOOLS_RECORD_DESCRIPTOR_H_
#define SIGWALK_TOOLS_RECORD_DESCRIPTOR_H_

#include <unistd.h>

#include <utility>

namespace sigwalk::tool {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  [[nodiscard]] int number() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_DESCRIPTOR_H_
