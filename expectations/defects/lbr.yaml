format: 1
defects:
  - id: lbr-user-stacks-leak-kernel
    title: User-only branch stacks show the kernel address of each return to user mode
    layer: kernel
    cause: >-
      Model-specific LBR filters by a branch's target, and so did intel_pmu_lbr_filter in
      arch/x86/events/intel/lbr.c. SYSRET and IRET passed both.
    fixed_by: e2b0575900ff
    matches:
      check: lbr.privilege.no_kernel
      code: kernel_source

  - id: lbr-cpu-wide-call-stacks-lost
    title: CPU-wide LBR call stacks are wiped at each context switch
    layer: kernel
    cause: >-
      intel_pmu_lbr_sched_task in arch/x86/events/intel/lbr.c had a place to save a stack only for
      a thread with an event of its own.
    fixed_by: '3cec9fd03543 ("perf/x86/lbr: Fix shorter LBRs call stacks for the system-wide mode")'
    matches:
      check: lbr.call_stack.cpu_wide
      code: wrong_chain
      fields: {calls_shown: '0'}

  - id: lbr-call-stacks-lost-between-core-types
    title: A thread loses its LBR call stack when it moves to another core type
    layer: kernel
    cause: >-
      intel_pmu_lbr_sched_task in arch/x86/events/intel/lbr.c kept a thread's stack in its context
      for one PMU, and each core type has its own.
    fixed_by: '3cec9fd03543 ("perf/x86/lbr: Fix shorter LBRs call stacks for the system-wide mode")'
    matches:
      check: lbr.call_stack.migration
      code: across_core_types
      fields: {calls_shown: '0'}

  - id: lbr-untyped-records-taken-as-conditional
    title: On architectural LBR without branch types, every branch is taken for a conditional one
    layer: kernel
    cause: >-
      intel_pmu_lbr_filter in arch/x86/events/intel/lbr.c trusted the type field, whose 0 means
      Jcc, without asking CPUID leaf 0x1C whether it exists.
    fixed_by: 170cc6b02e3d
    matches:
      check: lbr.type.saved
      code: wrong_type
      fields: {type: COND, filter_map: arch, type_field: absent}

  - id: lbr-raw-types-without-filters
    title: On architectural LBR without filters, the hardware's type codes reach user space
    layer: kernel
    cause: >-
      Only intel_pmu_setup_hw_lbr_filter in arch/x86/events/intel/lbr.c has the codes translated
      unasked, and it is not called when CPUID leaf 0x1C offers neither filter.
    matches:
      check: lbr.type.unasked
      code: wrong_type
      fields: {branch_filter: absent}

  - id: lbr-nhm-call-filter-empty
    title: On Nehalem, Westmere and Silvermont the call filter is accepted and records nothing
    layer: kernel
    cause: >-
      nhm_lbr_sel_map in arch/x86/events/intel/lbr.c has no entry for PERF_SAMPLE_BRANCH_CALL, so
      LBR_SELECT suppresses every class of branch.
    matches:
      check: [lbr.filter.near, lbr.filter.precise]
      code: missing_branch
      fields: {filter: 'call,u', filter_map: nhm}

  - id: lbr-counters-last-member-unconstrained
    title: The last event of a group that logs branch counters may go on a counter that cannot log
    layer: kernel
    cause: >-
      intel_pmu_hw_config in arch/x86/events/intel/core.c limits the leader and its siblings to the
      counters that can log, but the event being opened is not a sibling yet. So a group one too
      large opens, and a member on a fixed counter gives wrong counts.
    fixed_by: '1d07bbd7ea36 ("perf/x86/intel: Add missing branch counters constraint apply")'
    matches:
      check: lbr.open.counters
      code: one_logger_too_many
      fields: {errno: success}
