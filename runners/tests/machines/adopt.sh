#!/usr/bin/env bash
# Copies a lab's capture and results to MACHINES/NAME, where adopted_test.cc finds them.
# usage: adopt.sh PMUVET MACHINES NAME FOLDER
set -euo pipefail
pmuvet=$1 machines=$2 name=$3 from=$4

refuse() {
  printf 'adopt: %s\n' "$*" >&2
  exit 2
}

[[ $name =~ ^[a-z0-9][a-z0-9.-]*$ ]] || refuse "a name has lower-case letters, digits, '.' and '-'"
[[ ! -e $machines/$name ]] || refuse "$machines/$name exists; choose another name, or remove it"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# pmuvet reads both first, so that a bad file gets its message. Other statuses are verdicts.
read_with() {
  local status=0
  "$pmuvet" "$@" >/dev/null || status=$?
  ((status != 2)) || exit 2
}
read_with judge "$from/capture.json" --out "$work/judged"
read_with report "$from/results.json" --out "$work/ran"

[[ $(jq '.hosts | length' "$work/ran/results.json") == 1 ]] ||
  refuse "$from/results.json holds several hosts; adopt each from its own run"
machine() { jq -c '.hosts[0] | [.machine.cpu, .machine.microcode, .machine.kernel]' "$1"; }
judged=$(machine "$work/judged/results.json") ran=$(machine "$work/ran/results.json")
[[ $judged == "$ran" ]] || refuse "the capture is of $judged, but the results are of $ran"

# The lab's host name and paths stay out of the project. If either file says emulated, both do.
emulated=$(jq -s 'any(.hosts[0].emulated)' "$work"/{judged,ran}/results.json)
keep() { jq --ascii-output --arg name "$name" --argjson emulated "$emulated" "$@"; }
mkdir "$work/$name"
# shellcheck disable=SC2016 # these are jq's variables
{
  keep '.host = $name | .emulated = $emulated' "$from/capture.json" >"$work/$name/capture.json" ||
    refuse "$from/capture.json must be the file that 'pmuvet capture' wrote"
  keep '.hosts[0] |= (.name = $name | .emulated = $emulated | .run.rerun = [])' \
    "$work/ran/results.json" >"$work/renamed.json"
}
read_with report "$work/renamed.json" --out "$work/ran" # back to a line for each result
mv "$work/ran/results.json" "$work/$name"
mv "$work/$name" "$machines/$name"
echo "adopted $machines/$name"
