#!/usr/bin/env bash
# Prints docs/checks.md, from the declarations in the pmuvet binary that it is given.
set -euo pipefail

cat <<'TEXT'
# Checks

`./dev docs` writes this page from the checks' declarations. `pmuvet explain ID` also gives a check's
prerequisites, its remedy and the known defects that it can find. A *static* check reads only the
snapshot, so `judge` runs it too; a *live* one measures.
TEXT
"$1" list --json | jq --raw-output '
  def cell: gsub("(?<c>[\\\\|<*])"; "\\\(.c)");
  group_by(.id | split(".")[0])[]
  | (.[0].id | split(".")[0]) as $area
  | "\n## \($area)\n\n| Check | Kind | Rule | Needs | Source |\n|---|---|---|---|---|",
    (.[] | "| `\(.id)` | \(.kind) | \(.rule | cell) | \(.needs | join("; ") | cell) | \(.source | cell) |")'
