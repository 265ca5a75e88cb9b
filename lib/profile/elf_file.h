// The segments and sections of an ELF file.

#ifndef SIGWALK_LIB_PROFILE_ELF_FILE_H_
#define SIGWALK_LIB_PROFILE_ELF_FILE_H_

#include <gelf.h>

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

namespace sigwalk::internal::profile {

// It holds no descriptor, since a program may have thousands of .dwo files. One that could not be
// opened acts as an empty file.
class ElfFile {
 public:
  ElfFile() = default;
  explicit ElfFile(std::filesystem::path path);
  ElfFile(std::filesystem::path path, Elf* borrowed);

  explicit operator bool() const { return elf_ != nullptr; }
  [[nodiscard]] Elf* elf() const { return elf_; }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  [[nodiscard]] std::string_view bytes() const;
  [[nodiscard]] std::string_view build_id() const;  // The bytes; empty if it has none.
  [[nodiscard]] std::vector<GElf_Phdr> segments(GElf_Word type) const;

  // Decompressed, and valid while this file lives, even if it is moved. It is empty if the section
  // is missing or damaged. Ask for each section once.
  std::string_view section(std::string_view name);

 private:
  [[nodiscard]] Elf_Scn* find_section(std::string_view name) const;

  std::filesystem::path path_;
  std::unique_ptr<Elf, int (*)(Elf*)> owned_{nullptr, elf_end};
  Elf* elf_ = nullptr;
  std::vector<std::vector<char>> decompressed_;
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_ELF_FILE_H_
