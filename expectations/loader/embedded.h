#pragma once

#include <string_view>

namespace pmuvet {

// A file that pmuvet_embed (cmake/Embed.cmake) built into the binary. Declare its function as
// `std::span<const EmbeddedFile> Name();` in namespace pmuvet.
struct EmbeddedFile {
  std::string_view path;  // from the folder that embedded it: "intel/alder-lake.yaml"
  std::string_view contents;
};

}  // namespace pmuvet
