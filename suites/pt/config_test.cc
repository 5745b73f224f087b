#include "suites/pt/config.h"

#include <gmock/gmock.h>

namespace pmuvet::pt {
namespace {

using testing::ElementsAre;

constexpr PtCaps kSkylake{.psb_cyc = true,
                          .mtc = true,
                          .mtc_periods = 0x249,
                          .cycle_thresholds = 0x3fff,
                          .psb_periods = 0x3f};

TEST(PtConfig, AcceptsWhatTheCapabilitiesAllow) {
  for (const std::uint64_t config : {0x0, 0x300e601, 0x1, 0x200, 0x24000, 0x680002}) {
    EXPECT_TRUE(Accepts(kSkylake, config)) << std::hex << config;
  }
  for (const std::uint64_t config : {0x2000, 0x4, 0x4200, 0x700000, 0x6000000, 0x1000, 0x10}) {
    EXPECT_FALSE(Accepts(kSkylake, config)) << std::hex << config;
  }
  EXPECT_FALSE(Accepts({.mtc = true, .mtc_periods = 0x8}, kMtc));
  EXPECT_FALSE(Accepts({.ptwrite = true}, kFupOnPtw));
  EXPECT_FALSE(Accepts({.needs_branches = true}, kPt));
}

TEST(PtConfig, ReadsHexadecimalCapabilitiesAndNotesNewerFormats) {
  const PtCaps caps = ReadCaps({{{"caps/mtc_periods", std::string("249")},
                                 {"format/tsc", std::string("config:10")},
                                 {"format/future", std::string("config:56-57,60")}}});
  EXPECT_THAT(ValuesIn(caps.mtc_periods), ElementsAre(0, 3, 6, 9));
  EXPECT_EQ(Nearest(caps.mtc_periods, 7), 6U);
  EXPECT_EQ(caps.newer_bits, std::uint64_t{0x13} << 56);
}

TEST(PtConfig, PagesBeyondTheAllowanceAreAPowerOfTwo) {
  EXPECT_EQ(PagesBeyondAllowance(516, 2, 4096), 512U);
  EXPECT_EQ(PagesBeyondAllowance(512, 2, 4096), 512U);
  EXPECT_EQ(PagesBeyondAllowance(0, 2, 4096), 1U);
}

}  // namespace
}  // namespace pmuvet::pt
