#include <cstring>

#include "sigwalk/c_api.h"
#include "sigwalk/symbols.h"

size_t sigwalk_symbolize(const void* pc, char* name, size_t size) {
  return sigwalk::symbolize(pc, name, size);
}

bool sigwalk_module_at(const void* address, sigwalk_module_info* info, char* path, size_t size) {
  const std::optional<sigwalk::ModuleInfo> module = sigwalk::module_at(address, path, size);
  if (module && info != nullptr) {
    info->load_bias = module->load_bias;
    std::memcpy(info->build_id, module->build_id, sizeof info->build_id);
  }
  return module.has_value();
}
