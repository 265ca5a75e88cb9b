// Folded stacks: a line for each, such as "main;parse;read 42".

#include "lib/profile/formats.h"
#include "lib/profile/named_stacks.h"
#include "lib/profile/text.h"

namespace sigwalk::internal::profile {

std::string to_folded(const Data& profile) {
  const Type& type = profile.types[profile.default_type];
  const bool is_in_periods = profile.period != 0 && profile.period_type.name == type.name &&
                             profile.period_type.unit == type.unit;
  const auto period = static_cast<std::uint64_t>(is_in_periods ? profile.period : 1);

  const NamedStacks named(profile);
  std::vector<std::string> escaped;
  escaped.reserve(named.names.size());
  for (const std::string_view name : named.names) escaped.push_back(printable(name, ";") + ';');

  std::string text;
  // A stack's value need not be a whole number of periods. Rounding the running total, and not each
  // line, keeps the sum true.
  std::uint64_t unwritten = period / 2;
  for (const auto& [names, value] : named.stacks) {
    unwritten += static_cast<std::uint64_t>(value);
    const std::uint64_t periods = unwritten / period;
    unwritten %= period;
    if (periods == 0) continue;
    for (const std::uint32_t name : names) text += escaped[name];
    text.back() = ' ';
    text += std::to_string(periods) + '\n';
  }
  return text;
}

}  // namespace sigwalk::internal::profile
