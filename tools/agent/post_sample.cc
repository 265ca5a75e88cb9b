#include "tools/agent/post_sample.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "sigwalk/memory.h"

namespace sigwalk::tool {
namespace {

struct ProgramHeaders {
  std::uintptr_t address = 0;
  std::size_t count = 0;
};

char program_path[PATH_MAX];
ProgramHeaders program_headers;

template <class T>
std::uintptr_t address_of(const T* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

// Fills a slot with one sample.
class SlotWriter {
 public:
  SlotWriter(Slot& slot, const Sample& sample) : slot_(slot), sample_(sample) {}

  void write() {
    SampleHeader header{sample_.weight.count(), static_cast<std::uint32_t>(sample_.depth), 0,
                        sample_.stop};
    size_ = sizeof header;
    for (std::size_t i = 0; i < sample_.depth; ++i) {
      const std::uintptr_t address = address_of(instruction(i));
      append(&address, sizeof address);
    }
    modules_begin_ = size_;
    for (std::size_t i = 0; i < sample_.depth; ++i) {
      if (!has_module(address_of(instruction(i))) && append_module(instruction(i))) {
        ++header.modules;
      }
    }
    std::memcpy(slot_.bytes, &header, sizeof header);
  }

 private:
  // A return address may lie past its function's end; the byte before is in the call.
  [[nodiscard]] char* instruction(std::size_t i) const {
    return static_cast<char*>(sample_.pcs[i]) - (i == 0 ? 0 : 1);
  }

  // A module with a live frame stays loaded. But a broken trace may hold a stale
  // address, in a module that is being unloaded.
  bool read(std::uintptr_t address, void* to, std::size_t size) const {
    const auto* const from = reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
    if (sample_.stop != Stop::root) return safe_read(from, to, size) == size;
    std::memcpy(to, from, size);
    return true;
  }

  [[nodiscard]] std::size_t room() const { return sizeof slot_.bytes - size_; }

  bool append(const void* from, std::size_t size) {
    if (size > room()) return false;
    std::memcpy(slot_.bytes + size_, from, size);
    size_ += size;
    return true;
  }

  [[nodiscard]] bool has_module(std::uintptr_t address) const {
    ModuleHeader module{};
    for (std::size_t at = modules_begin_; at < size_;
         at += sizeof module + module.build_id_size + module.path_size) {
      std::memcpy(&module, slot_.bytes + at, sizeof module);
      if (module.low <= address && address < module.high) return true;
    }
    return false;
  }

  bool append_module(void* address) {
    dl_find_object found;
    if (_dl_find_object(address, &found) != 0) return false;
    link_map map{};
    char first = '\0';
    if (!read(address_of(found.dlfo_link_map), &map, sizeof map) || map.l_name == nullptr ||
        !read(address_of(map.l_name), &first, 1)) {
      return false;
    }
    const bool is_program = first == '\0';
    ModuleHeader module{address_of(found.dlfo_map_start), address_of(found.dlfo_map_end),
                        map.l_addr, 0, 0};
    const std::size_t begin = size_;
    if (!append(&module, sizeof module)) return false;
    append_build_id(is_program ? program_headers : library_headers(module), module.bias);
    const std::size_t path_begin = size_;
    if (!append_path(is_program ? program_path : map.l_name)) {
      size_ = begin;
      return false;
    }
    module.build_id_size = static_cast<std::uint32_t>(path_begin - begin - sizeof module);
    module.path_size = static_cast<std::uint32_t>(size_ - path_begin);
    std::memcpy(slot_.bytes + begin, &module, sizeof module);
    return true;
  }

  [[nodiscard]] ProgramHeaders library_headers(const ModuleHeader& module) const {
    constexpr std::size_t kSurelyMapped = 4096;
    Elf64_Ehdr elf;
    if (module.low != module.bias || !read(module.low, &elf, sizeof elf) ||
        std::memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0 ||
        elf.e_phoff + elf.e_phnum * sizeof(Elf64_Phdr) > kSurelyMapped) {
      return {};
    }
    return {module.low + elf.e_phoff, elf.e_phnum};
  }

  // From memory, so that the recorder can tell whether the file has been replaced.
  void append_build_id(ProgramHeaders headers, std::uintptr_t bias) {
    for (std::size_t i = 0; i < headers.count; ++i) {
      Elf64_Phdr segment;
      if (!read(headers.address + i * sizeof segment, &segment, sizeof segment)) return;
      if (segment.p_type == PT_NOTE && append_build_id_in(segment, bias)) return;
    }
  }

  bool append_build_id_in(const Elf64_Phdr& notes, std::uintptr_t bias) {
    const std::size_t mask = notes.p_align == 8 ? 7 : 3;
    const std::uintptr_t end = bias + notes.p_vaddr + notes.p_memsz;
    struct {
      Elf64_Nhdr header;
      char owner[sizeof ELF_NOTE_GNU];
    } note{};
    for (std::uintptr_t at = bias + notes.p_vaddr;
         at + sizeof note <= end && read(at, &note, sizeof note);) {
      const std::uintptr_t body = (at + sizeof note.header + note.header.n_namesz + mask) & ~mask;
      const std::size_t size = note.header.n_descsz;
      if (note.header.n_type == NT_GNU_BUILD_ID &&
          std::memcmp(note.owner, ELF_NOTE_GNU, sizeof note.owner) == 0) {
        if (body + size > end || size > room() || !read(body, slot_.bytes + size_, size)) break;
        size_ += size;
        return true;
      }
      at = (body + size + mask) & ~mask;
    }
    return false;
  }

  // The copy goes at the end of the slot, clear of the directory that may precede it.
  bool append_path(const char* path) {
    if (sample_.stop == Stop::root) return append_stable_path(path);
    constexpr std::size_t kLongest = 1024;
    if (room() < PATH_MAX + 2 * kLongest) return false;
    char* const copy = slot_.bytes + sizeof slot_.bytes - kLongest;
    return std::memchr(copy, '\0', safe_read(path, copy, kLongest)) != nullptr &&
           append_stable_path(copy);
  }

  bool append_stable_path(const char* path) {
    // The vDSO's name has no slash, and is no file's.
    if (path[0] != '/' && std::strchr(path, '/') != nullptr) {
      const long size_with_null = syscall(SYS_getcwd, slot_.bytes + size_, room());
      if (size_with_null <= 0) return false;
      size_ += static_cast<std::size_t>(size_with_null);
      slot_.bytes[size_ - 1] = '/';
    }
    return append(path, std::strlen(path));
  }

  Slot& slot_;
  const Sample& sample_;
  std::size_t size_ = 0;
  std::size_t modules_begin_ = 0;
};

}  // namespace

void remember_program() {
  if (readlink("/proc/self/exe", program_path, sizeof program_path - 1) < 0) program_path[0] = '?';
  program_headers = {getauxval(AT_PHDR), getauxval(AT_PHNUM)};
}

void post_sample(Mailbox& mailbox, const Sample& sample) {
  if (mailbox.is_closed.load(std::memory_order_relaxed)) return;
  // Taking the first empty slot leaves most of the mailbox's pages untouched.
  for (std::size_t i = 0; i < Mailbox::kSlots; ++i) {
    std::atomic<SlotState>& state = mailbox.states[i];
    SlotState seen = state.load(std::memory_order_relaxed);
    if (seen == SlotState::empty &&
        state.compare_exchange_strong(seen, SlotState::filling, std::memory_order_acquire)) {
      SlotWriter(mailbox.slots[i], sample).write();
      state.store(SlotState::full, std::memory_order_release);
      return;
    }
  }
  mailbox.dropped.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace sigwalk::tool
