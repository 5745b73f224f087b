#include "suites/pebs/traits.h"

#include <gtest/gtest.h>

namespace pmuvet::pebs {
namespace {

constexpr Traits kHaswell{2}, kSkylake{3}, kIceLake{4, true}, kGuest{4, false};
constexpr Traits kPantherLake{kArchitectural};

TEST(PebsRules, RecordsPerPmiFollowTheRecordSize) {
  EXPECT_EQ(kHaswell.RecordsPerPmi(false, 4).first, 337U);
  EXPECT_EQ(kSkylake.RecordsPerPmi(true, 4).first, 323U);
  EXPECT_EQ(kIceLake.RecordsPerPmi(false, 12).first, 2036U);
  EXPECT_EQ(kIceLake.RecordsPerPmi(true, 12).second, 372U);
  EXPECT_EQ(kPantherLake.RecordsPerPmi(false, 14).first, 960U);
}

TEST(PebsRules, TheFormatAndTheBaselineDecideWhatARecordHolds) {
  EXPECT_FALSE(kHaswell.has_time());
  EXPECT_TRUE(kSkylake.has_time());
  EXPECT_FALSE(kSkylake.adaptive());
  EXPECT_TRUE(kPantherLake.adaptive());
  EXPECT_FALSE(kIceLake.basic_only());
  EXPECT_TRUE(kGuest.basic_only());
}

}  // namespace
}  // namespace pmuvet::pebs
