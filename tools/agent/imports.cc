#include "tools/agent/imports.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>

#include <algorithm>
#include <cstddef>
#include <iterator>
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
bool holds_listed_name(std::string_view name) {
  if (ends_with(name, "64")) name.remove_suffix(2);  // For large files.
  return std::any_of(std::begin(kFunctions), std::end(kFunctions),
                     [&](std::string_view function) { return ends_with(name, function); });
}

// The names of its dynamic symbols, each with its null. Nothing says how many symbols there are.
std::string_view symbol_names(const link_map& module) {
  ElfW(Addr) address = 0;
  std::size_t size = 0;
  for (const ElfW(Dyn)* entry = module.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) address = entry->d_un.d_ptr;
    if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
  }
  // The loader cannot relocate a dynamic section that is read-only, as the vDSO's is.
  if (address < module.l_addr) address += module.l_addr;
  return {reinterpret_cast<const char*>(address), size};  // NOLINT(performance-no-int-to-ptr)
}

const link_map* module_at(const void* address) {
  dl_find_object found;
  return _dl_find_object(const_cast<void*>(address), &found) == 0 ? found.dlfo_link_map : nullptr;
}

bool names_listed_function(const link_map& module) {
  for (std::string_view names = symbol_names(module); !names.empty();) {
    const std::string_view name = names.substr(0, names.find('\0'));
    if (holds_listed_name(name)) return true;
    names.remove_prefix(std::min(name.size() + 1, names.size()));
  }
  return false;
}

}  // namespace

bool imports_call_for_watcher() {
  const auto check = [](dl_phdr_info* info, std::size_t, void*) {
    const link_map* const module = module_at(info->dlpi_phdr);
    if (module == nullptr) return 1;
    if (module == module_at(gnu_get_libc_version())) return 0;  // libc defines them all.
    return names_listed_function(*module) ? 1 : 0;
  };
  return dl_iterate_phdr(check, nullptr) != 0;
}

}  // namespace sigwalk::tool
