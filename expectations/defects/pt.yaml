format: 1
defects:
  - id: pt-full-buffer-stays-enabled
    title: On CPU 0, a trace whose buffer has filled is not disabled
    layer: kernel
    cause: >-
      perf_aux_output_end in kernel/events/ring_buffer.c stored the CPU's number in pending_disable,
      which had become a flag.
    fixed_by: "1476b218327b (perf/aux: Fix pending disable flow when the AUX ring buffer overruns)"
    matches:
      check: pt.buffer.truncation
      code: still_enabled
      fields: {cpu: "0"}

  - id: pt-full-buffer-reported-empty
    title: A trace that fills its buffer with no interrupt between is reported as empty
    layer: kernel
    cause: >-
      pt_update_head in arch/x86/events/intel/pt.c took a head that had come round to where it
      started for one that had not moved.
    fixed_by: "5b590160d2cf (perf/x86/intel/pt: Fix buffer full but size is 0 case)"
    matches:
      check: pt.buffer.truncation
      code: truncated_size
      fields: {bytes: "0"}

  - id: pt-watermark-ignored
    title: A stream whose aux_watermark is under half its buffer does not wake its reader there
    layer: kernel
    cause: >-
      rb_alloc_aux in kernel/events/ring_buffer.c made the buffer of two pieces, and PT can
      interrupt only at the end of one.
    fixed_by: "d68e6799a5c8 (perf: Cap allocation order at aux_watermark)"
    matches:
      check: pt.buffer.wakeups
      code: watermark_ignored
