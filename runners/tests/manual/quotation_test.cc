// The C++ in the manual is code that is built and run.

#include <gtest/gtest.h>

#include <filesystem>

#include "fixtures/support/files.h"

namespace pmuvet {
namespace {

constexpr std::size_t kLimit = 1 << 20;

TEST(Manual, WritingChecksQuotesTheSourcesExactly) {
  std::string sources;
  for (const char* folder : {"suites", "runners/tests/proofs"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      if (entry.path().extension() == ".cc") sources += ReadFile(entry.path(), kLimit);
    }
  }
  constexpr std::string_view kFence = "```cpp\n";
  const std::string page = ReadFile("docs/writing-checks.md", kLimit);
  int blocks = 0;
  for (std::size_t at = page.find(kFence); at != page.npos; at = page.find(kFence, at), ++blocks) {
    at += kFence.size();
    const std::string block = page.substr(at, page.find("```", at) - at);
    EXPECT_TRUE(sources.find(block) != sources.npos) << "this is in no source file:\n" << block;
  }
  EXPECT_GT(blocks, 0);
}

}  // namespace
}  // namespace pmuvet
