#include <cstdint>

#include <gtest/gtest.h>

#include "tests/unit/support/trail_scenario.h"

namespace sigwalk::internal {
namespace {

TEST(Trail, GivesWhatThePlainWalkGives) {
  for (std::uint32_t seed = 0; seed < 500; ++seed) {
    Choices choices = Choices::from_seed(seed, 2000);
    ASSERT_EQ(TrailScenario(choices).run().broken_rule(), "") << "seed " << seed;
  }
}

}  // namespace
}  // namespace sigwalk::internal
