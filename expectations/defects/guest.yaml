format: 1
defects:
  - id: kvm-pt-beyond-host
    title: KVM lets a guest have PT address ranges and controls that its host lacks (CVE-2024-53135)
    layer: kernel
    subject: 'KVM: VMX: A guest can have more PT address ranges than the CPU'
    symptom: >-
      With pt_mode=1, a vCPU whose CPUID claims more than the host has takes values for those
      registers. When it runs, the host loads MSRs that do not exist.
    cause: >-
      update_intel_pt_cfg() in arch/x86/kvm/vmx/vmx.c takes the guest's leaf 0x14 as it is, and never
      compares it with the host's.
    cure: Load kvm_intel with pt_mode=0.
    introduced_by: 'f99e3daf94ff ("KVM: x86: Add Intel PT virtualization work mode")'
    fixed_by: >-
      aa0d42cacf09 ("KVM: VMX: Bury Intel PT virtualization (guest/host mode) behind CONFIG_BROKEN")
    fixed_in: ['6.12']
    seen:
      cpus: [Ice Lake]
      kernels: [5.10.223]
      not_with: [6.1.176, 7.3.8]
      rig: ice-lake-server --kernel 5.10 --kvm=pt_mode=1
    matches:
      check: [guest.kvm.pt_address_ranges, guest.kvm.pt_within_host]
      code: false_claim
      fields: {pt_offered: 'yes'}

  - id: kvm-offers-host-guest-pt
    title: KVM offers PT to guests, which can harm the host (CVE-2024-53135)
    layer: kernel
    subject: 'KVM: VMX: Host-guest PT is unsafe for the host'
    symptom: With pt_mode=1, KVM_GET_SUPPORTED_CPUID has the PT flag.
    cause: >-
      The mode in arch/x86/kvm/vmx/vmx.c may enter a guest while the host traces, which the hardware
      refuses, and it trusts the guest's leaf 0x14. Linux mended neither, and withdrew the mode.
    cure: Load kvm_intel with pt_mode=0.
    introduced_by: 'f99e3daf94ff ("KVM: x86: Add Intel PT virtualization work mode")'
    fixed_by: >-
      aa0d42cacf09 ("KVM: VMX: Bury Intel PT virtualization (guest/host mode) behind CONFIG_BROKEN")
    fixed_in: ['6.12']
    seen:
      cpus: [Ice Lake]
      kernels: [5.10.223]
      not_with: [6.1.176, 7.3.8]
      rig: ice-lake-server --kernel 5.10 --kvm=pt_mode=1
    matches:
      check: guest.kvm.safe_offers
      code: host_guest_pt

  - id: kvm-offers-adaptive-pebs
    title: KVM offers adaptive PEBS, through which a guest can read the host's branches (CVE-2024-26992)
    layer: kernel
    subject: 'KVM: x86/pmu: Adaptive PEBS leaks the host''s LBRs to a guest'
    symptom: The IA32_PERF_CAPABILITIES that KVM offers has the PEBS baseline bit.
    cause: >-
      An adaptive record can hold the LBR stack, which is still the host's, and memory information
      that an event filter would forbid. vmx_get_perf_capabilities() in arch/x86/kvm/vmx/vmx.c passed
      the bit on.
    introduced_by: >-
      c59a1f106f5c ("KVM: x86/pmu: Add IA32_PEBS_ENABLE MSR emulation for extended PEBS")
    fixed_by: '9e985cbf2942 ("KVM: x86/pmu: Disable support for adaptive PEBS")'
    fixed_in: ['6.9']
    matches:
      check: guest.kvm.safe_offers
      code: adaptive_pebs

  - id: kvm-guest-kernel-sampled-as-user
    title: The host's samples of a guest's kernel are marked as the guest's user mode
    layer: kernel
    subject: 'KVM: x86: perf kvm shows samples of a guest kernel as guest user'
    symptom: >-
      A sample in a guest's ring 0 has PERF_RECORD_MISC_GUEST_USER, so perf kvm finds no symbol
      for it.
    cause: >-
      kvm_guest_state() in arch/x86/kvm/x86.c came to ask kvm_arch_vcpu_in_kernel(), which gives the
      level at which the vCPU was last preempted, and not the one at which it runs.
    introduced_by: >-
      e1bfc24577cc ("KVM: Move x86's perf guest info callbacks to generic KVM")
    fixed_by: >-
      547c91929f43 ("KVM: x86: Get CPL directly when checking if loaded vCPU is in kernel mode")
    fixed_in: ['6.7']
    seen:
      cpus: [Ice Lake, Alder Lake]
      kernels: [6.1.176]
      not_with: [5.10.223, 6.12.43, 7.3.8]
      rig: ice-lake-server --kernel 6.1 --kvm
    matches:
      check: guest.kvm.host_samples
      code: cpu_mode

  - id: kvm-exclude-guest-ignored
    title: The host's events count a guest in spite of exclude_guest
    layer: kernel
    subject: 'KVM: x86/pmu: Events with exclude_guest stay on in the guest'
    symptom: An event with exclude_guest counts the guest's loop. One with exclude_host is right.
    cause: >-
      intel_guest_get_msrs() in arch/x86/events/intel/core.c took a counter out of the guest's global
      control only if it was both the host's and precise.
    fixed_by: >-
      971079464001 ("KVM: x86/pmu: fix masking logic for MSR_CORE_PERF_GLOBAL_CTRL")
    fixed_in: ['6.7']
    matches:
      check: guest.kvm.host_counts
      code: counts_guest
      fields: {excluded: guest}

  - id: kvm-rewritten-counter-overflows-late
    title: A guest's counter that is written while it runs overflows late
    layer: kernel
    subject: 'KVM: x86/pmu: Overflow is late after a write to a running counter'
    symptom: >-
      The counter reads rightly, but its overflow is late by all that it had counted since KVM last
      reprogrammed it.
    cause: >-
      pmc_write_counter() in arch/x86/kvm/pmu.c turns pmc->counter into an offset from the perf
      event's count. pmc_update_sample_period() then takes the period from that offset, and not from
      the value that was written.
    cure: Take the period from the written value.
    seen:
      cpus: [Ice Lake]
      kernels: [6.1.176, 6.12.117, 7.3.8]
      not_with: [5.10.223]
      rig: ice-lake-server --kernel 7.3 --kvm
    matches:
      check: guest.kvm.own_rewrite
      code: overflow_time
      fields: {late_by: earlier_count}
