// What an oracle found. Oracles run inside noexcept code and under two
// frameworks, so they neither throw nor assert.

#ifndef SIGWALK_TESTS_UNIT_SUPPORT_VERDICT_H_
#define SIGWALK_TESTS_UNIT_SUPPORT_VERDICT_H_

#include <string_view>

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

class Verdict {
 public:
  // `rule` is a string literal.
  void require(bool holds, std::string_view rule) {
    if (!holds && broken_rule_.empty()) broken_rule_ = rule;
  }

  // The first rule that did not hold; empty if all did.
  [[nodiscard]] std::string_view broken_rule() const { return broken_rule_; }

 private:
  std::string_view broken_rule_;
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_TESTS_UNIT_SUPPORT_VERDICT_H_
