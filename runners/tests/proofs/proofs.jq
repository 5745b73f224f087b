# Turns the proofs in `pmuvet list --json` into rig tests: one for each area, rig and kernel.

def only: map("--only", .id) + ["--risky"] + if any(.needs | index("--long")) then ["--long"] else [] end;

# On QEMU these miss a provisional bound, and its waivers excuse no more than that: not a failure.
def near_miss: IN("power.count.instructions_across_interrupts", "power.bhrb.records_indirect_calls");

# QEMU marks no instruction, so this check passes only with a stand-in for that.
def stand_in: {"power.sampling.marked_load": "marks-loads"}[.id];
def planting($fault): .program = "pmuvet-faulty" | .args += ["--kernel-fault=\($fault)"];

# The checks pass on this rig, so that it is the fault that makes them fail.
def control: map(select(.kind | endswith("-fault"))) | unique_by(.id) | group_by(stand_in)[]
  | (.[0] | stand_in) as $stand_in
  | {args: only, results: map({check: .id, core, outcome: (if .id | near_miss then "waived" else "pass" end)})}
  | if $stand_in then planting($stand_in) else . end;

# A kernel fault that is called revives-ID must be recognised as the known defect ID.
def defect: if .kind == "known-defect" then .name
  elif .name | startswith("revives-") then .name | ltrimstr("revives-") else null end;

# A finding that any live check can have says nothing of this check's assertions.
def proof: .[0] as $proof | {
    args: only, waivers: false, others_may_fail: true,
    results: map({check: .id, core} + if defect then {defect: defect}
      else {codes_but: ["kernel_warning", "refused", "malformed_record"]} end)
  }
  | if $proof.kind == "rig-fault" then .fault = $proof.name
    elif $proof.kind == "kernel-fault" then planting($proof.name)
    else . end;

[ .[] | (.id | split(".")[0]) as $area | {id, needs, $area} + (.caught[] | select(.kind != "unit-test"))
  | (.rig | split("/")) as [$rig, $core]
  | .rig = ($rig // if $area == "power" then "power10" else "sapphire-rapids" end) | .core = ($core // "") ]
| group_by([.area, .rig, .kernel])
| map({
    name: .[0].area, models: .[0].rig, kernels: .[0].kernel,
    files: ($build + if .[0].area == "power" then "/ppc64le" else "" end + "/pmuvet-faulty"),
    with: (if any(.id | startswith("power.tool.")) then ["perf-6.1"] else [] end),
    runs: [control, (group_by([.kind, .name])[] | proof)]
  })
