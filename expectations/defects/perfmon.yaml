format: 1
defects:
  - id: hybrid-mixed-group-opens
    title: A group with events of two core types opens, and then never counts
    layer: kernel
    cause: >-
      validate_group in arch/x86/events/core.c compares the PMUs of the members that a group already
      has, but not that of the event being added. From Linux 6.2 perf_event_open compares them itself.
    fixed_by: "bd2756811766 (perf: Rewrite core context handling)"
    matches:
      check: perfmon.hybrid.routing
      code: mixed_group
      fields: {errno: success}

  - id: broadwell-upper-counters-miss-user-mode
    title: On Broadwell, general counters 4 to 7 count nothing when set to user mode alone
    layer: silicon
    cause: >-
      The four counters that a core gains without SMT count only if the kernel is included too.
      Linux schedules user-only events on them all the same.
    link: https://github.com/RRZE-HPC/likwid/issues/517
    matches:
      check: perfmon.count.every_counter
      code: reads_zero
      fields: {msrs: IA32_PMC4-7}
      scope: {model: Broadwell}

  - id: fixed-only-event-on-general-counter
    title: The event 0x0100 is put on general counters, where it reads 0
    layer: kernel
    cause: >-
      intel_pmu_init in arch/x86/events/intel/core.c widened the constraint of this encoding to the
      general counters, though only fixed counter 0 knows it.
    fixed_by: "4a263bf331c5 (perf/x86/intel: Don't extend the pseudo-encoding to GP counters)"
    matches:
      check: perfmon.count.fixed_only_event
      code: misplaced
      fields: {msrs: "IA32_PMC*", count: "0"}
