format: 1
name: Haswell
match: {vendor: GenuineIntel, family: 6, models: [0x3c, 0x3f, 0x45, 0x46]}
evidence: {cpuid: captured, other: derived}
cores:
  p_core:
    extends: haswell
    perfmon:
      count_error:
        bound: 4
        gross: 20
        evidence: provisional
        because: Intel's event list flags HSD11, HSD140 and HSD143 on retired instructions, and gives no size.
