#include "suites/lbr/filters.h"

#include <gmock/gmock.h>

#include <cerrno>

namespace pmuvet::lbr {
namespace {

using testing::ElementsAre;

const Capabilities kHaswell{.map = FilterMap::kHsw};
const Capabilities kWestmere{.map = FilterMap::kNhm, .call_stack = false};

// As leaf 0x1C's EBX.
Capabilities Architectural(unsigned features) {
  return {.map = FilterMap::kArch,
          .filters_levels = (features & 1) != 0,
          .filters_kinds = (features & 2) != 0,
          .call_stack = features == 7};
}

TEST(LbrFilters, ControlValuesAreTheDrivers) {
  const auto values = [](const Capabilities& lbr, const std::vector<Filter>& filters) {
    std::vector<std::uint64_t> all(filters.size());
    std::ranges::transform(filters, all.begin(),
                           [&](Filter filter) { return ControlValue(lbr, filter | kUser); });
    return all;
  };
  const std::vector<Filter> all{kAny,  kAnyCall, kAnyReturn, kIndCall,
                                kCond, kIndJump, kCall,      kCallStack};
  EXPECT_THAT(values(kHaswell, all), ElementsAre(1, 0xe5, 0xdd, 0x1ed, 0x1f9, 0x1bd, 0x1f5, 0x3c5));
  EXPECT_THAT(values(kWestmere, {kAnyCall, kAnyReturn, kIndCall}), ElementsAre(0x25, 0x1d, 0x1ad));
  EXPECT_THAT(values(Architectural(7), all), ElementsAre(0x7f0005, 0x580005, 0x600005, 0x100005,
                                                         0x10005, 0x40005, 0x80005, 0x38000d));
  EXPECT_THAT(values(Architectural(0), {kCond}), ElementsAre(1));
}

TEST(LbrFilters, RefusalsFollowCpuid) {
  const auto refusals = [](unsigned features) {
    const Capabilities lbr = Architectural(features);
    return std::vector{RefusalOf(lbr, kCond | kUser), RefusalOf(lbr, kSaveType | kUser),
                       RefusalOf(lbr, kCallStack | kUser), RefusalOf(lbr, kCallStack | kAny)};
  };
  EXPECT_THAT(refusals(0), ElementsAre(0, 0, EOPNOTSUPP, EOPNOTSUPP));
  EXPECT_THAT(refusals(1), ElementsAre(EOPNOTSUPP, 0, EOPNOTSUPP, EOPNOTSUPP));
  EXPECT_THAT(refusals(2), ElementsAre(EOPNOTSUPP, EOPNOTSUPP, EOPNOTSUPP, EOPNOTSUPP));
  EXPECT_THAT(refusals(3), ElementsAre(0, 0, EOPNOTSUPP, EOPNOTSUPP));
  EXPECT_THAT(refusals(7), ElementsAre(0, 0, 0, EINVAL));
}

TEST(LbrFilters, OnlySomeFiltersAreExactInHardware) {
  EXPECT_TRUE(FiltersExactly(kHaswell, kAnyReturn));
  EXPECT_TRUE(FiltersExactly(kWestmere, kCond));
  EXPECT_FALSE(FiltersExactly(kWestmere, kAnyReturn));
  EXPECT_TRUE(FiltersExactly(Architectural(0), kAny));
  EXPECT_FALSE(FiltersExactly(Architectural(0), kCond));
}

TEST(LbrFilters, NamesAreThoseOfPerfRecord) {
  EXPECT_EQ(Describe(kCallStack | kCond | kUser), "cond,stack,u");
  EXPECT_EQ(Describe(Filter{1} << 63 | kAny | kUser), "any,bit 63,u");
  EXPECT_EQ(Describe(0), "no filter");
}

}  // namespace
}  // namespace pmuvet::lbr
