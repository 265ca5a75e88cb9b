// A loaded module's .eh_frame is damaged in memory, before a walk or refresh() sees it.

#include <link.h>
#include <sys/mman.h>

#include "tests/tables/fixtures.h"

namespace sigwalk::test {
namespace {

// .eh_frame_hdr, as linkers write it. Offsets are from its start.
struct FrameHeader {
  std::uint32_t version_and_encodings;
  std::int32_t section;
  std::int32_t count;
  struct {
    std::int32_t function;
    std::int32_t record;
  } entries[16];
};

// An FDE, as assemblers write it.
struct FunctionRecord {
  std::uint32_t length;
  std::uint32_t common;
  std::int32_t start;
  std::int32_t size;
  std::uint8_t augmentation_size;
  std::uint8_t first_instruction;
};

class DamagedPlugin {
 public:
  DamagedPlugin() {
    dl_iterate_phdr(find_header, &header_);
    CHECK(header_ != nullptr);
    functions_ = header_->count;
    for (int i = 0; i < functions_; ++i) {
      const auto [function, record] = header_->entries[i];
      char* const base = reinterpret_cast<char*>(header_);
      if (address(base + function) != start_of(plugin_.symbol())) continue;
      record_ = reinterpret_cast<FunctionRecord*>(base + record);
    }
    CHECK(record_ != nullptr);
    for (const std::uintptr_t byte : {address(header_), address(record_), address(record_ + 1)}) {
      void* const page = reinterpret_cast<void*>(byte / page_size() * page_size());
      CHECK(mprotect(page, page_size(), PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    }
  }

  [[nodiscard]] FrameHeader& header() const { return *header_; }
  [[nodiscard]] FunctionRecord& record() const { return *record_; }  // call_back's.

  // How far its start is from call_back's.
  [[nodiscard]] std::int32_t last_function() const {
    return static_cast<std::int32_t>(start_of(plugin_.symbol("call_through_stub")) -
                                     start_of(plugin_.symbol()));
  }

  // The damage is reported, it costs `lost` functions, and traces still cross the module.
  void expect_loss_of(int lost, Stop stop) const {
    expect_to_cross(stop);
    const ModuleReport report = refresh().added.back();
    CHECK(report.path.find(Plugin::kFramed) != std::string::npos);
    CHECK_THAT(report.damaged, ==, 1);
    CHECK_THAT(static_cast<int>(report.functions), ==, functions_ - lost);
    const std::uintptr_t neighbour = start_of(plugin_.symbol("call_through_stub"));
    CHECK_THAT(rule_in_tables(neighbour + 4) == ShortRule::kNone, ==, lost == functions_);
    expect_to_cross(stop);
  }

  [[nodiscard]] int functions() const { return functions_; }

 private:
  // Without frames_in(), since libgcc would fault on the damage.
  void expect_to_cross(Stop stop) const {
    Chain chain;
    const auto check = [&] {
      stop == Stop::root ? expect_complete(chain) : expect_unproven(chain);
    };
    chain.run([&] { plugin_.symbol()(check); });
  }

  static int find_header(dl_phdr_info* module, std::size_t, void* result) {
    if (!std::strstr(module->dlpi_name, Plugin::kFramed)) return 0;
    for (int i = 0; i < module->dlpi_phnum; ++i) {
      if (module->dlpi_phdr[i].p_type != PT_GNU_EH_FRAME) continue;
      *static_cast<FrameHeader**>(result) =
          reinterpret_cast<FrameHeader*>(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
    }
    return 1;
  }

  Plugin plugin_{Plugin::kFramed};
  FrameHeader* header_ = nullptr;
  FunctionRecord* record_ = nullptr;
  int functions_ = 0;
};

template <class Damage>
void check_damage(int lost, Damage damage) {
  const DamagedPlugin plugin;
  damage(plugin);
  plugin.expect_loss_of(lost, lost == 0 ? Stop::root : Stop::end_of_chain);
}

SCENARIO_ONCE(damaged_length_costs_one_function) {
  check_damage(1, [](auto& plugin) { plugin.record().length = 0x7fff'fff0; });
}

SCENARIO_ONCE(damaged_link_to_the_cie_costs_one_function) {
  check_damage(1, [](auto& plugin) { plugin.record().common = 0x7fff'fff0; });
}

SCENARIO_ONCE(damaged_instruction_costs_one_function) {
  check_damage(1, [](auto& plugin) { plugin.record().first_instruction = 0x3f; });
}

SCENARIO_ONCE(start_inside_another_function_costs_one_function) {
  check_damage(1, [](auto& plugin) {
    plugin.record().start += plugin.last_function() + 4;
    plugin.record().size = 4;
  });
}

SCENARIO_ONCE(size_that_covers_other_functions_costs_nothing) {
  check_damage(0, [](auto& plugin) { plugin.record().size = plugin.last_function() + 8; });
}

SCENARIO_ONCE(damaged_count_in_the_header_costs_nothing) {
  check_damage(0, [](auto& plugin) { plugin.header().count = 0x7fff'fff0; });
}

SCENARIO(damaged_header_costs_one_module) {
  const DamagedPlugin plugin;
  plugin.header().version_and_encodings = 0;
  plugin.expect_loss_of(plugin.functions(), Stop::end_of_chain);
}

SCENARIO(unusable_rule_is_reported_and_crossed_by_frame_pointer) {
  const Plugin plugin(Plugin::kFramed);
  const ModuleReport report = refresh().added.back();
  CHECK(report.unsupported == 1 && report.damaged == 0 && report.functions >= 3);
  plugin.expect_trace_through("call_back_oddly", Stop::end_of_chain);
}

}  // namespace
}  // namespace sigwalk::test
