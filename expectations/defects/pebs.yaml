format: 1
defects:
  - id: arch-pebs-stale-count
    title: Under architectural PEBS, reading a running precise event gives a stale count
    layer: kernel
    cause: >-
      On an empty buffer, intel_pmu_drain_arch_pebs in arch/x86/events/intel/ds.c passes the number
      X86_PMC_IDX_MAX where intel_pmu_pebs_event_update_no_drain takes a mask of counters. Only
      general counter 6 is refreshed.
    matches:
      check: pebs.count.live
      code: count_stale
      fields: {records: architectural}

  - id: arch-pebs-xmm-refused
    title: Under architectural PEBS, the boot CPU's core type refuses XMM registers
    layer: kernel
    cause: >-
      __intel_update_pmu_caps in arch/x86/events/intel/core.c sets PERF_PMU_CAP_EXTENDED_REGS on a
      hybrid PMU as its first CPU starts. For the boot CPU that is before init_hw_perf_events
      overwrites the whole structure with the common one.
    matches:
      check: pebs.payload.xmm
      code: xmm_refused
      fields: {records: architectural}

  - id: pebs-record-size-change-loses-samples
    title: Buffered PEBS records are lost when another event makes the records grow
    layer: kernel
    cause: >-
      intel_pmu_pebs_enable in arch/x86/events/intel/ds.c changes the layout without draining the
      buffer, and the drain then steps through the old records by the new size.
    fixed_by: "b752ea0c28e3 (perf/x86/intel/ds: Flush PEBS DS when changing PEBS_DATA_CFG), which Linux 6.12 has and 6.1 lacks"
    matches:
      check: pebs.layout.changes_mid_run
      code: old_records

  - id: pebs-record-size-change-warns
    title: The driver warns of a PEBS record's size after another event made the records grow
    layer: kernel
    cause: As for pebs-record-size-change-loses-samples; the drain took other bytes for a record.
    fixed_by: "b752ea0c28e3 (perf/x86/intel/ds: Flush PEBS DS when changing PEBS_DATA_CFG), which Linux 6.12 has and 6.1 lacks"
    matches:
      check: pebs.layout.changes_mid_run
      code: kernel_warning
      fields: {line: ["*PEBS record size *, expected *", "*setup_pebs_adaptive_sample_data*"]}

  - id: pebs-user-registers-from-drain
    title: Before Ice Lake, a precise sample's user registers are those of the drain
    layer: kernel
    cause: >-
      setup_pebs_fixed_sample_data in arch/x86/events/intel/ds.c copies the record's registers only
      for PERF_SAMPLE_REGS_INTR, though PERF_SAMPLE_REGS_USER gets large PEBS too. Commit 71dcc11c2cd9
      ("perf/x86/intel: Allow to update user space GPRs from PEBS records") mended this for
      adaptive records alone.
    matches:
      check: pebs.payload.user_registers
      code: user_registers
      fields: {records: fixed}

  - id: adaptive-pebs-user-registers-from-drain
    title: With adaptive PEBS, a precise sample's user registers are those of the drain
    layer: kernel
    cause: The driver asked for the record's register group only for PERF_SAMPLE_REGS_INTR.
    fixed_by: "71dcc11c2cd9 (perf/x86/intel: Allow to update user space GPRs from PEBS records)"
    matches:
      check: pebs.payload.user_registers
      code: user_registers
      fields: {records: [adaptive, architectural]}

  - id: pebs-time-off-perf-clock
    title: The times of precise samples are offset from those of all other records
    layer: kernel
    cause: >-
      The driver in arch/x86/events/intel/ds.c turned a record's TSC into nanoseconds, and left out
      the offset that sched_clock takes on when it becomes stable. A wrong TSC in the record looks
      the same, so only the series that may lack the fix are matched.
    fixed_by: "89e97eb8cec0 (perf/x86/intel/ds: Fix the conversion from TSC to perf time)"
    matches:
      check: pebs.payload.time
      code: time
      scope: {kernel: ['5.*', '6.0.*']}

  - id: haswell-period-unlimited
    title: On Haswell, a period of under 32 is accepted, and floods the CPU with interrupts (CVE-2024-46848)
    layer: kernel
    cause: >-
      intel_pmu_init in arch/x86/events/intel/core.c gave Haswell no limit_period, which errata HSW11
      and HSW143 call for.
    fixed_by: "25dfc9e357af (perf/x86/intel: Limit the period on Haswell)"
    matches:
      check: pebs.open.refusals
      code: short_period
      fields: {errno: success}
      scope: {model: Haswell}
