#!/usr/bin/env bash
# usage: code-of-page.sh PAGE OUTPUT. Joins the C++ blocks of a Markdown page into one source file.
set -euo pipefail
awk '/^```/ { inside = ($0 == "```cpp"); next } inside' "$1" >"$2"
