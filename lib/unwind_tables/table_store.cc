#include "lib/unwind_tables/table_store.h"

#include <algorithm>

#include "lib/errors.h"
#include "lib/unwind_tables/eh_frame.h"
#include "lib/unwind_tables/loaded_module.h"

namespace sigwalk::internal {

bool TableStore::survey(const dl_phdr_info& info, Survey& survey) const {
  survey.changes = {info.dlpi_adds, info.dlpi_subs};
  if (survey.changes == changes_) return false;

  const LoadedModule loaded(info);
  if (loaded.extent().empty()) return true;
  std::string identity = loaded.identity();
  if (latest_ != nullptr) {
    const Modules& known = latest_->modules;
    const auto same = std::partition_point(known.begin(), known.end(), [&](const auto& module) {
      return module->extent.low < loaded.extent().low;
    });
    if (same != known.end() && (*same)->extent.low == loaded.extent().low &&
        (*same)->identity == identity) {
      survey.modules.push_back(*same);
      return true;
    }
  }

  ParsedEhFrame parsed = parse_eh_frame(loaded.eh_frame());
  const std::string path = loaded.path();
  survey.on_added(
      {path.c_str(), parsed.functions, parsed.unsupported, parsed.damaged, parsed.packed.bytes()});
  ++survey.added;
  survey.modules.push_back(
      std::make_shared<Module>(Module{loaded.extent(), loaded.load_bias(), std::move(identity),
                                      path, loaded.build_id(), std::move(parsed.packed)}));
  return true;
}

std::error_code TableStore::refresh(Callback<void(const AddedModule&)> on_added,
                                    std::size_t* removed) {
  Survey found{on_added};
  std::error_code error;
  // Nothing may be thrown through the loader, which holds its lock.
  auto visit = [&](const dl_phdr_info& info) {
    bool go_on = false;
    error = attempt([&] {
      go_on = survey(info, found);
      return std::error_code();
    });
    return go_on ? 0 : 1;
  };
  dl_iterate_phdr([](dl_phdr_info* info, std::size_t,
                     void* visitor) { return (*static_cast<decltype(visit)*>(visitor))(*info); },
                  &visit);
  if (error) return error;

  if (found.changes != changes_) {
    const std::size_t kept = found.modules.size() - found.added;
    const std::size_t gone = latest_ != nullptr ? latest_->modules.size() - kept : 0;
    if (removed != nullptr) *removed = gone;
    if (found.added != 0 || gone != 0) {
      publish(std::move(found.modules));
    } else {
      cache.clear();  // A module may have come and gone unseen, and left its pcs here.
    }
    changes_ = found.changes;
  }
  free_unpinned();
  return {};
}

void TableStore::publish(Modules modules) {
  std::sort(modules.begin(), modules.end(),
            [](const auto& a, const auto& b) { return a->extent.low < b->extent.low; });
  std::vector<ModuleTable> tables;
  tables.reserve(modules.size());
  for (const auto& module : modules) {
    tables.push_back({module->extent, module->load_bias, module->path.c_str(),
                      module->build_id.c_str(), module->packed.table()});
  }

  const auto unused = std::find_if(versions_.begin(), versions_.end(), [&](const Version& version) {
    return &version != latest_ && version.modules.empty();
  });
  latest_ = unused != versions_.end() ? &*unused : &versions_.emplace_back();
  latest_->modules = std::move(modules);
  latest_->tables = std::move(tables);
  latest_->snapshot.modules = latest_->tables.data();
  latest_->snapshot.count = latest_->tables.size();
  current.store(&latest_->snapshot);
  cache.clear();
}

void TableStore::clear() noexcept {
  current.store(nullptr);
  cache.clear();
  latest_ = nullptr;
  changes_.reset();
  free_unpinned();
}

void TableStore::free_unpinned() noexcept {
  for (Version& version : versions_) {
    if (&version == latest_ || version.snapshot.pins.load() != 0) continue;
    version.tables = std::vector<ModuleTable>();
    version.modules = Modules();
  }
}

}  // namespace sigwalk::internal
