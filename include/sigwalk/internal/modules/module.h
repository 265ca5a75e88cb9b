// What a walk needs to know of a module, or of a function that a JIT has registered.
//
// Invariant FRESH: what was learned of a module is used only while that module is there. The loader
// may put one library exactly where another was, and say the same of both, so only their contents
// tell them apart. What is learned of a module that can go away is therefore filed under an alias
// of its addresses, which comes from its build id, and a walk checks the build id before it uses
// the alias. Nothing has to be forgotten when a library is unloaded.

#ifndef SIGWALK_INTERNAL_MODULES_MODULE_H_
#define SIGWALK_INTERNAL_MODULES_MODULE_H_

#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/probe.h"
#include "sigwalk/internal/words.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// It has no padding, and all zeros is a blank one.
struct Module {
  enum class Life : std::uint8_t {
    permanent,   // It cannot go away before this code does.
    identified,  // It can, and then its witness changes.
    anonymous,   // It can, and has no build id, so another may come in its place unnoticed.
  };

  Range code;      // From the first executable byte to the last.
  Range extent;    // Where its unwind information may be.
  Range segment;   // The readable segment that has most of that, as a rule all.
  Range build_id;  // The bytes; may be empty.
  Address load_bias;
  Address header;   // Its .eh_frame_hdr, if it has one.
  Address record;   // The FDE of a registered function.
  Address entry;    // The loader's link_map, of a library that can be unloaded.
  Address alias;    // What to add to an address. It is 0 for a permanent module.
  Address witness;  // Where the bytes are that `alias` was made from.
  std::uint32_t witness_size;
  Life life;
  bool is_program;
  std::uint16_t unused;
};

inline constexpr std::size_t kMaxWitnessSize = 32;

// Aliases lie above all real addresses, and low enough for the rule cache. With a full cache,
// one lookup in 2^32 meets an entry of another module.
inline constexpr Address kLowestAlias = Address{1} << 49;
constexpr Address alias_for(Address witness, const Address* words, std::size_t count) noexcept {
  std::uint64_t hash = scramble(witness);
  for (std::size_t i = 0; i < count; ++i) hash = scramble(hash + words[i]);
  return kLowestAlias + hash % (kLowestAlias / 2);
}

// By what is at the witness's address now; 0 if that cannot be read.
[[gnu::always_inline]] inline Address present_alias(const Module& module) noexcept {
  Address words[kMaxWitnessSize / kWordSize] = {};
  if (!copy_exactly(module.witness, words, module.witness_size)) return 0;
  return alias_for(module.witness, words, (module.witness_size + kWordSize - 1) / kWordSize);
}

[[gnu::always_inline]] inline bool is_still_there(const Module& module) noexcept {
  return module.life == Module::Life::permanent || present_alias(module) == module.alias;
}

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MODULES_MODULE_H_
