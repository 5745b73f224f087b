# For a lab that cannot give pmuvet root or the msr module: pmuvet run --waivers THIS_FILE.
# It waives only checks that lacked a privilege. One that runs and fails still fails, and a user who
# may open no event at all gets no waiver: set kernel.perf_event_paranoid to 2 or less.
format: 1
waivers:
  - check: '*'
    outcomes: [blocked]
    what: ['*/dev/cpu/N/msr*', '*/dev/kmsg*']
    reason: This lab lets pmuvet read neither MSRs nor the kernel's log.
  - check: '*'
    outcomes: [blocked]
    what: ['measuring * needs root*', '* for *; run as root, or with CAP_PERFMON*']
    reason: This lab lets pmuvet measure only its own user mode.
