#!/usr/bin/env bash
# Prints docs/checks.md, from the declarations in the pmuvet binary that it is given.
set -euo pipefail

cat <<'TEXT'
# Checks

`./dev docs` writes this page from the checks' declarations and the built-in expectation files.
`pmuvet explain ID` also gives a check's prerequisites, its remedy and the known defects that it can
find. A *static* check reads only the snapshot, so `judge` runs it too; a *live* one measures.
*Proof* is what makes the check's own body fail in the project's tests.

A measurement may stray by its tolerance's *bound*. Beyond a provisional bound the result is an
error, and only beyond *gross* a failure. A model's or microarchitecture's row replaces the default.
TEXT
{ "$1" list --json && "$1" list --tolerances --json; } | jq --slurp --raw-output '
  def cell: tostring | gsub("(?<c>[\\\\|<*])"; "\\\(.c)") | gsub("\n"; " ");
  def row: "| \(join(" | ")) |";
  def head: "", row, "|\(map("---") | join("|"))|";
  def area: split(".")[0];
  def proof:
    "\(.kind) \(.name | cell)"
    + if .rig == "" then "" else " on \(.rig)" end
    + if .kernel == "latest" then "" else " under Linux \(.kernel)" end;

  . as [$checks, $tolerances]
  | $checks | group_by(.id | area)[]
  | (.[0].id | area) as $area
  | "\n## \($area)",
    (["Check", "Kind", "Rule", "Needs", "Source", "Proof"] | head),
    (.[] | ["`\(.id)`", .kind, (.rule, (.needs | join("; ")), .source | cell),
            (.caught | map(proof) | join("; "))] | row),
    ($tolerances | map(select(.key | area == $area)) | select(. != [])
     | (["Tolerance", "Applies to", "What it bounds", "Bound", "Gross", "Evidence", "Reason"] | head),
       (sort_by(.key, .applies_to != "default")[]
        | ["`\(.key)`", (.applies_to, .about, .bound, .gross, .evidence, .because | cell)] | row))'
