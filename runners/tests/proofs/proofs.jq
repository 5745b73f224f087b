# Turns the proofs in `pmuvet list --json` into rig tests: one for each area, rig and kernel.

def only: map("--only", .id) + ["--risky"] + if any(.needs | index("--long")) then ["--long"] else [] end;

# The checks pass on this rig, so that it is the fault that makes them fail.
def control: map(select(.kind | endswith("-fault"))) | unique_by(.id) | select(. != [])
  | {args: only, results: map({check: .id, core, outcome: "pass"})};

# A finding that any live check can have says nothing of this check's assertions.
def proof: .[0] as $proof | {
    args: only, waivers: false, others_may_fail: true,
    results: map({check: .id, core} + if .kind == "known-defect" then {defect: .name}
      else {codes_but: ["kernel_warning", "refused", "malformed_record"]} end)
  }
  | if $proof.kind == "rig-fault" then .fault = $proof.name
    elif $proof.kind == "kernel-fault" then
      .program = "pmuvet-faulty" | .args += ["--kernel-fault=\($proof.name)"]
    else . end;

[ .[] | (.id | split(".")[0]) as $area | {id, needs, $area} + (.caught[] | select(.kind != "unit-test"))
  | (.rig | split("/")) as [$rig, $core]
  | .rig = ($rig // if $area == "power" then "power10" else "sapphire-rapids" end) | .core = ($core // "") ]
| group_by([.area, .rig, .kernel])
| map({
    name: .[0].area, models: .[0].rig, kernels: .[0].kernel,
    files: ($build + if .[0].area == "power" then "/ppc64le" else "" end + "/pmuvet-faulty"),
    runs: [control, (group_by([.kind, .name])[] | proof)]
  })
