// Reads what dl_iterate_phdr says of a module. Use it only inside that function's
// callback, where the loader's lock keeps the module mapped.

#ifndef SIGWALK_LIB_UNWIND_TABLES_LOADED_MODULE_H_
#define SIGWALK_LIB_UNWIND_TABLES_LOADED_MODULE_H_

#include <link.h>

#include <string>

#include "lib/unwind_tables/eh_frame.h"
#include "sigwalk/internal/address.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

class LoadedModule {
 public:
  explicit LoadedModule(const dl_phdr_info& info);

  [[nodiscard]] Range extent() const { return extent_; }
  [[nodiscard]] Address load_bias() const { return load_bias_; }
  [[nodiscard]] const std::string& build_id() const { return build_id_; }

  // Tells the module from another that is later loaded at the same address.
  [[nodiscard]] std::string identity() const;

  // Absolute, if the module has a file.
  [[nodiscard]] std::string path() const;

  [[nodiscard]] EhFrameSource eh_frame() const;

 private:
  [[nodiscard]] const char* file() const;
  [[nodiscard]] Range range_of(const ElfW(Phdr) & segment) const;
  [[nodiscard]] Range readable_segment_at(Address address) const;

  std::string name_;
  Address load_bias_;
  bool is_program_;
  Range extent_;
  EhFrameSource source_;
  std::string build_id_;
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_UNWIND_TABLES_LOADED_MODULE_H_
