#include "reports/write.h"

#include "fixtures/support/files.h"
#include "reports/json.h"

namespace pmuvet {

void WriteReports(const Results& results, const std::string& folder) {
  MakeFolder(folder);
  // The record goes first: the others can be made from it.
  ReplaceFile(folder + "/results.json", ToJson(results));
  ReplaceFile(folder + "/junit.xml", ToJunit(results));
  ReplaceFile(folder + "/report.html", ToHtml(results));
}

}  // namespace pmuvet
