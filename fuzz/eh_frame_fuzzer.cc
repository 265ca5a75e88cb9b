// Arbitrary bytes as a module's unwind information: read ahead, on demand in each way that a module
// can be read, and as a JIT's section. Then walks of junk by the rules.
// The input is an .eh_frame_hdr with its .eh_frame, or an .eh_frame alone.

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <iterator>
#include <string_view>
#include <vector>

#include "lib/unwind_tables/eh_frame.h"
#include "sigwalk/exact.h"
#include "tests/unit/support/choices.h"

namespace sigwalk::internal {
namespace {

// One mapping: code, which is the input again; the input; and a stack. The loads are not
// sanitized, so the last two end at a page that cannot be read.
constexpr std::size_t kCodeSize = 16 * kPageSize;
constexpr std::size_t kMaxInput = 4 * kPageSize;
constexpr std::size_t kStackWords = kPageSize / kWordSize;
constexpr std::size_t kMappingSize = kCodeSize + kMaxInput + 3 * kPageSize;

const Address mapping =
    address_of(mmap(nullptr, kMappingSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
const Address stack = mapping + kMappingSize - 2 * kPageSize;

// At once, since the rule that broke may be the one that ends a walk.
void require(bool holds, std::string_view rule) {
  if (holds) return;
  std::cerr << "Broken rule: " << rule << '\n';
  std::abort();
}

std::uint8_t* bytes_at(Address address) { return static_cast<std::uint8_t*>(pointer_to(address)); }

// Each module has an alias of its own, as one with another build id would.
Module place(const std::uint8_t* data, std::size_t size) {
  static std::uint32_t serial = 0;
  const Address low = mapping + kCodeSize;
  mprotect(pointer_to(mapping), kMappingSize, PROT_NONE);
  mprotect(pointer_to(mapping), page_ceil(kCodeSize + size), PROT_READ | PROT_WRITE);
  mprotect(pointer_to(stack), kPageSize, PROT_READ | PROT_WRITE);
  for (Address at = mapping; at < low; at += size)
    std::copy_n(data, lesser(size, low - at), bytes_at(at));
  std::copy_n(data, size, bytes_at(low));
  Module module{};
  module.code = {mapping, low};
  module.extent = {mapping, low + size};
  module.segment = {low, low + size};
  module.header = data[0] == 1 ? low : 0;
  module.witness = address_of(&serial);
  module.witness_size = sizeof serial;
  ++serial;
  module.alias = present_alias(module);
  return module;
}

// Returns where each row starts.
std::vector<Address> check_table(const ParsedEhFrame& parsed, Range code, std::size_t input_size) {
  const PackedRules& packed = parsed.packed;
  const RuleTable table = packed.table();
  require(parsed.unsupported <= parsed.functions, "the counts add up");
  require(packed.rows.size() <= input_size + 1, "the table is in proportion to the input");
  require(packed.first_rows.front() == 1 && packed.first_rows.back() == packed.rows.size() &&
              std::is_sorted(packed.first_rows.begin(), packed.first_rows.end()),
          "the pages share out the rows");
  require(table.find(table.code.low - 1).bits == ShortRule::kNone &&
              table.find(table.code.high).bits == ShortRule::kNone,
          "rules have bounds");

  std::vector<Address> starts;
  std::uint64_t last = packed.rules.at(packed.rows[0].rule).bits;
  for (std::size_t page = 0; page + 1 < packed.first_rows.size(); ++page) {
    const Address base = table.code.low + page * kPageSize;
    const auto expect_last_at = [&](Address pc) {
      require(!table.code.contains(pc) || table.find(pc).bits == last, "lookups agree with a scan");
    };
    expect_last_at(base - 1);
    for (std::size_t i = packed.first_rows[page]; i < packed.first_rows[page + 1]; ++i) {
      const Address pc = base + packed.rows[i].offset;
      require(code.low <= pc && pc <= code.high, "rows lie in the code");
      require(starts.empty() || starts.back() < pc, "rows ascend");
      expect_last_at(pc - 1);
      last = packed.rules.at(packed.rows[i].rule).bits;
      expect_last_at(pc);
      starts.push_back(pc);
    }
  }
  require(last == ShortRule::kNone, "the last function ends");
  return starts;
}

std::uint64_t rule_on_demand(Module module, Module::Life life, Address pc) {
  module.life = life;
  ModuleBytes bytes(module);
  Rule rule;
  return read_rule(bytes, pc, rule) ? shorten(rule, bytes).bits : ShortRule::kNone;
}

void check_on_demand(const Module& module, const ParsedEhFrame& parsed, Address pc) {
  const std::uint64_t in_place = rule_on_demand(module, Module::Life::permanent, pc);
  require(in_place == rule_on_demand(module, Module::Life::identified, pc) &&
              in_place == rule_on_demand(module, Module::Life::anonymous, pc),
          "copies give the same rule");
  // A list that is out of order may hide a function, or lead to another of two that start alike.
  if (parsed.damaged != 0 || in_place == ShortRule::kNone) return;
  ModuleBytes bytes(module);
  const bool has_one_listed = FrameHeader(bytes).count() == 1;
  const std::uint64_t in_table = parsed.packed.table().find(pc).bits;
  require(in_table == in_place || !has_one_listed, "tables have the same rule");
}

class JunkWalk {
 public:
  JunkWalk(Choices& choices, const std::vector<Address>& pcs) : choices_(choices), pcs_(pcs) {
    auto* const registers = reinterpret_cast<Address*>(&context_);
    for (std::size_t i = 0; i < arch::kContextPc / kWordSize; ++i)
      registers[i] = choices.one_in(4) ? word() : slot();
    registers[arch::kContextPc / kWordSize] = pc();
    Address pattern[13];
    for (Address& value : pattern) value = word();
    for (std::size_t i = 0; i < kStackWords; ++i)
      static_cast<Address*>(pointer_to(stack))[i] = pattern[i % std::size(pattern)];
  }

  [[nodiscard]] std::vector<void*> run() const {
    std::vector<void*> pcs;
    walk(exact, context_, [&](const Frame& frame) {
      pcs.push_back(frame.pc);
      // Junk may lead into any readable memory. Two frames for each word, on five stacks.
      require(pcs.size() <= 10 * kMappingSize / kWordSize, "walks end");
    });
    return pcs;
  }

 private:
  Address pc() { return pcs_[choices_.below(pcs_.size())] + choices_.below(2); }
  Address slot() { return stack + choices_.below(kStackWords + 2) * kWordSize; }
  Address word() {
    if (choices_.one_in(8)) return choices_.below(256);
    return choices_.one_in(3) ? slot() : pc();
  }

  Choices& choices_;
  const std::vector<Address>& pcs_;
  ucontext_t context_{};
};

void check_walks(Module module, const std::vector<Address>& pcs, Choices choices) {
  module.life = choices.among({Module::Life::identified, Module::Life::anonymous});
  known_modules->add(module);
  const JunkWalk walk(choices, pcs);
  const std::vector<void*> cold = walk.run();
  const std::vector<void*> warm = walk.run();
  // Careful steps know more signs of a chain's end, so the warm walk may go further.
  require(warm.size() >= cold.size() && std::equal(cold.begin(), cold.end(), warm.begin()),
          "cached rules give the same frames");
}

}  // namespace
}  // namespace sigwalk::internal

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace internal = sigwalk::internal;
  if (size == 0 || size > internal::kMaxInput) return 0;
  const internal::Module module = internal::place(data, size);
  const sigwalk::CodeRegistration registration(internal::pointer_to(module.segment.low), size);
  internal::require(static_cast<bool>(registration) != static_cast<bool>(registration.error()),
                    "a section is taken or refused");

  internal::ModuleBytes bytes(module);
  const internal::ParsedEhFrame parsed = internal::parse_eh_frame(bytes);
  std::vector<internal::Address> pcs = internal::check_table(parsed, module.code, size);
  // From the end, where bytes can change without harm to the records.
  internal::Choices choices({std::reverse_iterator(data + size), std::reverse_iterator(data)});
  pcs.push_back(module.code.low + choices.below(internal::kCodeSize));
  for (int i = 0; i < 4; ++i)
    internal::check_on_demand(module, parsed, pcs[choices.below(pcs.size())]);
  internal::check_walks(module, pcs, choices);
  return 0;
}
