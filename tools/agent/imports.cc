#include "tools/agent/imports.h"

#include <gnu/libc-version.h>
#include <link.h>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <string_view>

namespace sigwalk::tool {
namespace {

// Few programs use these, so they get no hooks.
constexpr std::string_view kFunctions[] = {
    // They make threads without our pthread_create.
    "aio_fsync", "aio_read", "aio_write", "clone", "dlmopen", "getaddrinfo_a", "lio_listio",
    "mq_notify", "thrd_create", "timer_create",
    // A later thread would inherit a seccomp filter, a tiny stack or a real-time policy.
    "prctl", "pthread_setattr_default_np", "pthread_setschedparam", "sched_setscheduler"};

bool ends_with(std::string_view text, std::string_view ending) {
  return text.size() >= ending.size() && text.substr(text.size() - ending.size()) == ending;
}

// The linker may store a name as the tail of a longer one.
bool is_listed(std::string_view name) {
  if (ends_with(name, "64")) name.remove_suffix(2);  // For large files.
  return std::any_of(std::begin(kFunctions), std::end(kFunctions),
                     [&](std::string_view function) { return ends_with(name, function); });
}

bool can_read(const dl_phdr_info& module, ElfW(Addr) address, std::size_t size) {
  return std::any_of(module.dlpi_phdr, module.dlpi_phdr + module.dlpi_phnum, [&](const auto& part) {
    const ElfW(Addr) offset = address - module.dlpi_addr - part.p_vaddr;
    return part.p_type == PT_LOAD && (part.p_flags & PF_R) != 0 && offset < part.p_memsz &&
           size <= part.p_memsz - offset;
  });
}

// NOLINTBEGIN(performance-no-int-to-ptr)
const ElfW(Dyn) * dynamic_section(const dl_phdr_info& module) {
  for (const auto* part = module.dlpi_phdr; part != module.dlpi_phdr + module.dlpi_phnum; ++part) {
    if (part->p_type == PT_DYNAMIC) {
      return reinterpret_cast<const ElfW(Dyn)*>(module.dlpi_addr + part->p_vaddr);
    }
  }
  return nullptr;
}

// The names of its dynamic symbols, each with its null. Nothing says how many symbols there are.
std::optional<std::string_view> symbol_names(const dl_phdr_info& module) {
  ElfW(Addr) address = 0;
  std::size_t size = 0;
  for (const auto* tag = dynamic_section(module); tag != nullptr && tag->d_tag != DT_NULL; ++tag) {
    if (tag->d_tag == DT_STRTAB) address = tag->d_un.d_ptr;
    if (tag->d_tag == DT_STRSZ) size = tag->d_un.d_val;
  }
  // The loader cannot relocate a dynamic section that is read-only, as the vDSO's is.
  if (!can_read(module, address, size)) address += module.dlpi_addr;
  if (!can_read(module, address, size)) return std::nullopt;
  return std::string_view(reinterpret_cast<const char*>(address), size);
}
// NOLINTEND(performance-no-int-to-ptr)

bool has_listed_name(std::string_view names) {
  while (!names.empty()) {
    const std::string_view name = names.substr(0, names.find('\0'));
    if (is_listed(name)) return true;
    names.remove_prefix(std::min(name.size() + 1, names.size()));
  }
  return false;
}

bool is_libc(const dl_phdr_info& module) {
  return can_read(module, reinterpret_cast<ElfW(Addr)>(gnu_get_libc_version()), 1);
}

}  // namespace

bool imports_call_for_watcher() {
  const auto check = [](dl_phdr_info* module, std::size_t, void*) {
    if (is_libc(*module)) return 0;  // It defines them all.
    const std::optional<std::string_view> names = symbol_names(*module);
    return !names || has_listed_name(*names) ? 1 : 0;
  };
  return dl_iterate_phdr(check, nullptr) != 0;
}

}  // namespace sigwalk::tool
