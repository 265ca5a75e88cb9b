#include "lib/symbols/module_file.h"

#include <cstdint>

#include "lib/os/file.h"
#include "sigwalk/internal/modules/locate.h"
#include "sigwalk/internal/modules/module_path.h"

namespace sigwalk::internal {
namespace {

// The address of the name by which the loader knows a library; 0 for the program.
[[gnu::noinline]] Address loaders_name_of(const Module& module) {
  if (module.is_program) return 0;
  FoundObject found{};
  if (loader_answers_quickly())
    return find_object(module.code.low, found) ? name_in(found.entry) : 0;
  Module same{};
  return name_in(search_loader_list(module.code.low, same));
}

struct MappedFile {
  std::uint64_t inode = 0;
  const char* path = "";  // Where it is now. The kernel adds " (deleted)" if it is nowhere.
};

// The path lies in `room`. /proc/self would be empty once the main thread has exited.
[[gnu::noinline]] MappedFile mapped_file_at(Address address, Room room) {
  MappedFile file;
  // A line is: LOW-HIGH PERMISSIONS OFFSET DEVICE INODE PATH
  const auto look = [&](std::string_view line) {
    const Address low = take_number(line, 16);
    take_prefix(line, "-");
    if (take_number(line, 16) <= address) return true;
    for (int i = 0; i < 4; ++i) take_word(line);
    std::string_view inode = take_word(line);
    if (low <= address) file = {take_number(inode), line.data()};
    return false;
  };
  // The kernel formats as much as is asked for, and the program comes first.
  File("/proc/thread-self/maps").for_each_line(room.data, lesser(room.size, 2 * kPageSize), look);
  return file;
}

class SymbolSearch {
 public:
  using Result = std::optional<std::string_view>;

  // NOLINTNEXTLINE(*.UninitializedObject): id_size_ says how much of the id is set.
  SymbolSearch(const Module& module, Address address, Room room)
      : module_(module), address_(address - module.load_bias), room_(room) {
    // A shorter id was chosen by hand, and two builds may share it.
    const Range id = module.build_id;
    const std::size_t size = id.high - id.low;
    if (size < kWordSize || size > sizeof id_) return;
    // The probe has read the bytes before the id, and a permanent module's pages stay as they are.
    if (module.life == Module::Life::permanent && id.high <= page_ceil(id.low)) {
      load_bytes(id.low, id_, size);
    } else if (!copy_exactly(id.low, id_, size)) {
      return;
    }
    id_size_ = size;
  }

  Result run() {
    if (is_vdso(module_)) return in_memory();
    if (id_size_ == 0) inode_ = mapped_file_at(module_.extent.low, room_).inode;
    if (id_size_ == 0 && inode_ == 0) return std::nullopt;
    Result result;
    // That link leads to the program even after it has been deleted.
    if (module_.is_program) result = in_file("/proc/thread-self/exe");
    if (!result) result = at_loaders_path();
    if (!result) result = in_file(mapped_file_at(module_.extent.low, room_).path);
    if (result && !result->empty()) return result;
    const Result unstripped = in_debug_file();
    return unstripped ? unstripped : result;
  }

 private:
  // The kernel maps all of the vDSO's file, section headers included.
  [[nodiscard, gnu::noinline]] Result in_memory() const {
    const auto read = [&](std::uint64_t offset, void* to, std::size_t size) {
      return copy_exactly(module_.extent.low + offset, to, size) ? size : 0;
    };
    return ElfFile(read, room_).symbol_at(address_);
  }

  [[nodiscard, gnu::noinline]] Result in_debug_file() const {
    if (id_size_ == 0) return std::nullopt;
    Text path(room_.data, room_.size);
    path.text("/usr/lib/debug/.build-id/");
    for (std::size_t i = 0; i < id_size_; ++i) {
      const auto byte = static_cast<unsigned char>(id_[i]);
      path.number(byte / 16, 16).number(byte % 16, 16).text(i == 0 ? "/" : "");
    }
    path.text(".debug");
    return in_file(room_.data);
  }

  [[nodiscard, gnu::noinline]] Result at_loaders_path() const {
    const Address name = loaders_name_of(module_);
    ModulePath path;
    return in_file(path.of(module_, name));
  }

  // `path` may lie in the room.
  [[nodiscard, gnu::noinline]] Result in_file(const char* path) const {
    const File file(path);
    if (!file.is_open() || (id_size_ == 0 && file.inode() != inode_)) return std::nullopt;
    const auto read = [&](std::uint64_t offset, void* to, std::size_t size) {
      return file.read_at(offset, to, size);
    };
    const ElfFile elf(read, room_);
    if (id_size_ != 0 && !elf.has_build_id({id_, id_size_})) return std::nullopt;
    return elf.symbol_at(address_);
  }

  const Module& module_;
  Address address_;  // In the file.
  Room room_;
  std::uint64_t inode_ = 0;
  std::size_t id_size_ = 0;
  char id_[kMaxWitnessSize];
};

[[gnu::noinline]] bool add_mapped_path(const Module& module, Text& path) {
  CopyWindow window;
  const CopyWindow::Buffer buffer = window.buffer();
  const char* const found =
      mapped_file_at(module.extent.low, {static_cast<char*>(buffer.data), buffer.size}).path;
  if (*found == '/') path.text(found);
  return *found == '/';
}

}  // namespace

std::optional<std::string_view> symbol_in_file_of(const Module& module, Address address,
                                                  Room room) noexcept {
  return SymbolSearch(module, address, room).run();
}

// Only the kernel knows from which directory a relative name started.
void path_of(const Module& module, Text& path) noexcept {
  const Address name = loaders_name_of(module);
  char first = '\0';
  copy_exactly(name, &first, 1);
  if (first != '/' && add_mapped_path(module, path)) return;
  ModulePath loaders;
  path.text(loaders.of(module, name));
}

}  // namespace sigwalk::internal
