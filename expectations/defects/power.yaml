format: 1
defects:
  - id: power11-fallback-driver
    title: The kernel has no PMU driver for Power11, and binds the fallback one
    layer: kernel
    cause: init_ppc64_pmu in arch/powerpc/perf/core-book3s.c tries no driver for PVR 0x0082
    fixed_by: init_power11_pmu, which Linux 6.12 has and 6.1 lacks
    matches:
      check: power.driver.matches_model
      code: driver
      fields: {expected_driver: Power11, driver: [ISAv3, GENERIC_COMPAT]}

  - id: perf-hides-power11-registers
    title: perf offers no extended registers on Power11
    layer: tool
    cause: perf's table of processor versions for the interrupt register mask ends at POWER10
    fixed_by: the change "Add register mask for power11 PVR in extended regs", which perf 7.2 has
    matches:
      check: power.tool.offers_registers
      code: hidden_registers
      fields: {count: "14"}
      scope: {model: Power11}

  - id: perf-hides-power12-registers
    title: perf offers no extended registers on Power12
    layer: tool
    cause: >-
      __perf_reg_mask_powerpc in tools/perf/util/perf-regs-arch/perf_regs_powerpc.c knows no
      processor version after Power11
    matches:
      check: power.tool.offers_registers
      code: hidden_registers
      fields: {count: "14"}
      scope: {model: Power12}

  - id: power-data-source-drops-samples
    title: Asking for the data source drops the samples of an unmarked event
    layer: kernel
    cause: >-
      since 2ffb26afa642, record_and_restart in arch/powerpc/perf/core-book3s.c drops a sample whose
      SIER has no instruction type, and only a marked sample has one
    fixed_by: the change "Update check for PERF_SAMPLE_DATA_SRC marked events", which Linux 7.2 has
    matches:
      check: power.sampling.data_source_unmarked
      code: sample_count
      fields: {samples: "0"}

  - id: power-bhrb-filter-set-at-open
    title: Opening a second branch event changes a running event's filter
    layer: kernel
    cause: >-
      power_pmu_event_init in arch/powerpc/perf/core-book3s.c stores the new event's filter in the
      per-CPU cpuhw->bhrb_filter, which the next power_pmu_enable programs
    matches:
      check: power.bhrb.filter_survives_second_event
      code: mmcr_field
      fields: {field: ifm, value: "0x1"}

  - id: power-bhrb-filter-lost-when-marked
    title: A marked event switches the branch filter off
    layer: kernel
    cause: >-
      to enable marking, power_pmu_enable in arch/powerpc/perf/core-book3s.c writes MMCRA again from
      a copy that lacks the filter which config_bhrb has just set
    matches:
      check: power.bhrb.filter_survives_marking
      code: mmcr_field
      fields: {field: ifm, value: "0x0"}

  - id: power-bhrb-filter-shared
    title: Events with different branch filters run together, and the last one added wins
    layer: kernel
    cause: >-
      power_pmu_add in arch/powerpc/perf/core-book3s.c overwrites cpuhw->bhrb_filter for each event,
      and no constraint keeps different filters apart
    matches:
      check: power.bhrb.filters_not_mixed
      code: mmcr_field
      fields: {field: ifm}

  - id: power-period-change-inflates-count
    title: Changing a running event's period adds the rest of the old period to its count
    layer: kernel
    cause: >-
      power_pmu_start in arch/powerpc/perf/core-book3s.c reloads the PMC and leaves prev_count as it
      was, so the next read takes the jump for events
    matches:
      check: power.count.period_change
      code: gained_period

  - id: power-bhrb-refused-filter-kept
    title: A refused branch filter is written over MMCRA
    layer: kernel
    cause: power_pmu_event_init in arch/powerpc/perf/core-book3s.c keeps the refusal, -1, as the filter
    fixed_by: "3202e35ec1c8 (powerpc/perf: Fix MMCRA corruption by bhrb_filter)"
    matches:
      check: power.bhrb.filter_survives_refusal
      code: mmcr_field
      fields: {register: mmcra}

  - id: power10-sier-privilege
    title: Samples at user addresses are labelled as kernel samples on POWER10
    layer: silicon
    cause: POWER10 at times latches the wrong privilege bits in SIER, and the driver trusts them
    fixed_by: 0300a92e96cb
    matches:
      check: power.sampling.cpu_mode
      code: user_address
      fields: {mode: "1"}
      scope: {model: POWER10}

  - id: power10-cc56run-clear
    title: Cycles and instructions pause while the CPU idles
    layer: kernel
    cause: the POWER10 driver counts them on PMC5 and PMC6 without setting MMCR0[CC56RUN]
    fixed_by: 8f6aca0e0f26
    matches:
      check: power.mmcr.counter_selection
      code: mmcr_field
      fields: {field: cc56run, value: "0x0"}

  - id: power10-threshold-control-shared
    title: Events with different threshold controls are let into one group
    layer: kernel
    cause: isa207_get_constraint in arch/powerpc/perf/isa207-common.c compares too little of them
    fixed_by: 505d31650ba9
    matches:
      check: power.groups.shared_settings
      code: errno
      fields: {errno: success, setting: threshold_control}
      scope: {model: POWER10}

  - id: power10-radix-scope-ignored
    title: The radix scope of an event code never reaches MMCR1
    layer: kernel
    cause: the POWER10 driver has no field for bit 9 of an event code
    fixed_by: the change "Fix to update radix_scope_qual in power10"
    matches:
      check: [power.sysfs.format, power.mmcr.qualifiers]
      code: [format, mmcr_field]
      fields: {field: radix_scope, value: [absent, "0x0"]}
      scope: {model: POWER10}

  - id: power-fixed-counters-l1-qualifier
    title: A group is refused because PMC5 and PMC6 must agree on the L1 qualifier
    layer: kernel
    cause: >-
      isa207_get_constraint in arch/powerpc/perf/isa207-common.c gives the two counters the
      constraints of programmable ones
    fixed_by: 3b6c3adbb2fa
    matches:
      check: power.groups.shared_settings
      code: errno
      fields:
        expected_errno: success
        events: ["0x?[12]c040,0x[56]00f[a4]", "0x[56]00f[a4],0x?[12]c040"]

  - id: power9-alternatives-unsorted
    title: POWER9's alternative event codes are not found
    layer: kernel
    cause: power9_event_alternatives in arch/powerpc/perf/power9-pmu.c is searched as if sorted
    fixed_by: 0dcad700bb27
    matches:
      check: power.groups.counters
      code: errno
      fields: {expected_errno: success, events: "0x3e054,0x300fc"}
      scope: {model: POWER9}
