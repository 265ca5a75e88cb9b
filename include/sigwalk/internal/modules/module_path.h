// The path of a module's file, found in a signal handler.

#ifndef SIGWALK_INTERNAL_MODULES_MODULE_PATH_H_
#define SIGWALK_INTERNAL_MODULES_MODULE_PATH_H_

#include <elf.h>

#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/copy_window.h"
#include "sigwalk/internal/modules/loader_list.h"
#include "sigwalk/internal/modules/module.h"
#include "sigwalk/internal/os/system_calls.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

class ModulePath {
 public:
  // `name` is the loader's, for a library. The path is absolute, unless the module has no file. A
  // relative name is taken to start from the present directory. It lasts as long as this object,
  // and is empty if it cannot be had.
  [[gnu::noinline]] const char* of(const Module& module, Address name) noexcept {
    const CopyWindow::Buffer buffer = window_.buffer();
    text_ = static_cast<char*>(buffer.data);
    capacity_ = buffer.size - 1;
    if (is_vdso(module)) return "linux-vdso.so.1";
    if (!module.is_program) {
      copy_path(name);
    } else if (was_started_by_loader() || !read_program_link()) {
      copy_path(auxiliary_value(AT_EXECFN));
    }
    text_[size_] = '\0';
    return text_;
  }

 private:
  // After `ld.so PROGRAM` the kernel takes the loader for the program, and so has loaded no
  // interpreter. glibc then corrects AT_PHDR and AT_EXECFN, but cannot correct /proc.
  [[gnu::noinline]] static bool was_started_by_loader() noexcept {
    return auxiliary_value(AT_BASE) == 0 && !program_image().find_segment(PT_INTERP).empty();
  }

  // The first is gone once the main thread has exited.
  bool read_program_link() noexcept {
    const os::Span room{address_of(text_), capacity_};
    return take(os::read_link("/proc/self/exe", room)) ||
           take(os::read_link("/proc/thread-self/exe", room));
  }

  bool take(long size) noexcept {
    const bool is_whole = size > 0 && static_cast<std::size_t>(size) < capacity_;
    size_ = is_whole ? static_cast<std::size_t>(size) : 0;
    return is_whole;
  }

  [[gnu::noinline]] void copy_path(Address name) noexcept {
    const bool is_whole = for_each_character(name, [&](char c) noexcept {
      if (size_ == 0 && c != '/' && take(os::working_directory({address_of(text_), capacity_}))) {
        text_[size_++] = '/';
      }
      if (size_ < capacity_) text_[size_++] = c;
    });
    if (!is_whole || size_ == capacity_) size_ = 0;
  }

  char* text_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  CopyWindow window_;
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MODULES_MODULE_PATH_H_
