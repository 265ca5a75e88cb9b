#include "tools/record/module_files.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <vector>

#include "tools/record/descriptor.h"
#include "tools/record/inbox.h"
#include "tools/record/proc.h"

namespace sigwalk::tool {
namespace {

bool leads_to(const std::string& path, const Mapped& file) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && status.st_ino == file.inode;
}

// The first of these always works, but only for root. Empty if none does.
std::string link_to(const Mapped& file, pid_t tid) {
  std::vector<std::string> links{mapped_file_link(tid, file.low, file.high), proc_path(tid, "exe"),
                                 proc_path(tid, "root" + file.path)};
  for (const int number : numbers_in_folder(proc_path(tid, "fd"))) {
    links.push_back(proc_path(tid, "fd/" + std::to_string(number)));
  }
  const auto link = std::find_if(links.begin(), links.end(),
                                 [&](const std::string& path) { return leads_to(path, file); });
  return link != links.end() ? *link : std::string();
}

// Lets `change` edit the T at `offset`, if there is one. Returns what `change` does, or false.
template <class T, class Change>
bool edit(const Descriptor& file, std::uint64_t offset, Change change) {
  T value{};
  const auto at = static_cast<off_t>(offset);
  return pread(file.number(), &value, sizeof value, at) == sizeof value && change(value) &&
         pwrite(file.number(), &value, sizeof value, at) == sizeof value;
}

// The loader has added the bias to the addresses in the dynamic section.
void undo_relocation(const Descriptor& image, const Elf64_Phdr& dynamic,
                     const ModuleHeader& module) {
  const auto undo = [&](Elf64_Dyn& entry) {
    Elf64_Addr& address = entry.d_un.d_ptr;
    if (module.low <= address && address < module.high) address -= module.bias;
    return entry.d_tag != DT_NULL;
  };
  for (std::uint64_t at = dynamic.p_offset; edit<Elf64_Dyn>(image, at, undo);) {
    at += sizeof(Elf64_Dyn);
  }
}

// What is loaded of a file has no section headers, but has the names of the exported functions.
Descriptor copy_from_memory(const std::vector<Mapped>& mappings, const ModuleHeader& module,
                            pid_t tid) {
  Descriptor image(memfd_create("module", MFD_CLOEXEC));
  const Descriptor memory(open(proc_path(tid, "mem").c_str(), O_RDONLY | O_CLOEXEC));
  for (const Mapped& part : mappings) {
    if (part.low < module.low || part.low >= module.high || part.inode == 0) continue;
    char page[4096];
    for (std::uintptr_t at = part.low; at < part.high; at += sizeof page) {
      const auto offset = static_cast<off_t>(part.offset + at - part.low);
      if (pread(memory.number(), page, sizeof page, static_cast<off_t>(at)) != sizeof page ||
          pwrite(image.number(), page, sizeof page, offset) != sizeof page) {
        break;
      }
    }
  }
  edit<Elf64_Ehdr>(image, 0, [&](Elf64_Ehdr& elf) {
    for (std::size_t i = 0; i < elf.e_phnum; ++i) {
      edit<Elf64_Phdr>(image, elf.e_phoff + i * sizeof(Elf64_Phdr), [&](const Elf64_Phdr& segment) {
        if (segment.p_type == PT_DYNAMIC) undo_relocation(image, segment, module);
        return false;
      });
    }
    elf.e_shoff = elf.e_shnum = elf.e_shstrndx = 0;
    return true;
  });
  return image;
}

}  // namespace

ModuleFiles::File& ModuleFiles::file_of(const PostedModule& module, const Header& sample) {
  const std::uintptr_t size = module.header.high - module.header.low;
  const auto key = std::tie(size, module.build_id, module.path);
  auto known = files_.find(key);
  if (known == files_.end())
    known = files_.emplace(key, File{module.path, module.build_id, false, {}}).first;
  File& file = known->second;
  // If this process cannot be asked, a later one with the same module may be.
  if (!file.is_confirmed && has_mailbox(sample.tid, sample.mailbox_address)) {
    if (const auto path = introduce(module, sample.tid)) file = {*path, module.build_id, true, {}};
  }
  return file;
}

Profile::Location ModuleFiles::locate(File& file, std::uint64_t address) {
  const auto [entry, is_new] = file.locations.try_emplace(address);
  if (is_new) entry->second = profile_.locate_in_file(file.path, file.build_id, address);
  return entry->second;
}

std::optional<std::string> ModuleFiles::introduce(const PostedModule& module, pid_t tid) {
  const std::vector<Mapped> mappings = mappings_of(tid);
  const auto file = std::find_if(mappings.begin(), mappings.end(), [&](const Mapped& mapped) {
    return mapped.low <= module.header.low && module.header.low < mapped.high;
  });
  if (file == mappings.end()) return std::nullopt;
  if (file->inode == 0 || leads_to(module.path, *file)) return module.path;

  // Another library may have taken its place since the sample, and then the loader's path was
  // right.
  std::string other_path = leads_to(file->path, *file) ? module.path : link_to(*file, tid);
  Descriptor image;
  if (other_path.empty()) {
    image = copy_from_memory(mappings, module.header, tid);
    other_path = "/proc/self/fd/" + std::to_string(image.number());
  }
  // Without a build id, the kernel's suffix is all that keeps a successor from lending its names.
  std::string path =
      module.build_id.empty() ? file->path : file->path.substr(0, file->path.rfind(" (deleted)"));
  profile_.add_file(path, module.build_id, other_path);
  return path;
}

}  // namespace sigwalk::tool
