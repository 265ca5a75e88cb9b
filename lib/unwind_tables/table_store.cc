#include "lib/unwind_tables/table_store.h"

#include <algorithm>

#include "lib/errors.h"
#include "lib/unwind_tables/eh_frame.h"

namespace sigwalk::internal {

void TableStore::survey(const LoadedModule& loaded, Survey& survey) const {
  const Range extent = loaded.module.extent;
  std::string identity = loaded.identity();
  if (latest_ != nullptr) {
    const Modules& known = latest_->modules;
    const auto same = std::partition_point(known.begin(), known.end(), [&](const auto& module) {
      return module->extent.low < extent.low;
    });
    if (same != known.end() && (*same)->extent.low == extent.low && (*same)->identity == identity) {
      return survey.modules.push_back(*same);
    }
  }

  ModuleBytes bytes(loaded.module);
  ParsedEhFrame parsed = parse_eh_frame(bytes);
  if (!is_still_there(loaded.module)) return;
  const std::string path = loaded.path();
  survey.on_added(
      {path.c_str(), parsed.functions, parsed.unsupported, parsed.damaged, parsed.packed.bytes()});
  ++survey.added;
  survey.modules.push_back(
      std::make_shared<Parsed>(Parsed{extent, loaded.module.load_bias, std::move(identity), path,
                                      loaded.build_id(), std::move(parsed.packed)}));
}

std::error_code TableStore::refresh(Callback<void(const AddedModule&)> on_added,
                                    std::size_t* removed) {
  Survey found{on_added};
  std::error_code error;
  const auto is_as_before = [&] { return found.changes && found.changes == changes_; };
  for_each_loaded_module([&](const LoadedModule& loaded, LoaderChanges changes) {
    found.changes = changes;
    if (is_as_before()) return false;
    error = attempt([&] {
      survey(loaded, found);
      return std::error_code();
    });
    return !error;
  });
  if (error) return error;

  if (!is_as_before()) {
    const std::size_t kept = found.modules.size() - found.added;
    const std::size_t gone =
        latest_ != nullptr ? latest_->modules.size() - lesser(kept, latest_->modules.size()) : 0;
    if (removed != nullptr) *removed = gone;
    if (found.added != 0 || gone != 0) publish(std::move(found.modules));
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
