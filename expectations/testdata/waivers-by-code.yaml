# A sample of waivers that name a finding's code and fields, which every later release must read.
format: 1
waivers:
  - check: topdown.events.usable
    code: refused
    fields: {errno: [EINVAL, EOPNOTSUPP], request: topdown-*}
    reason: The hypervisor offers an old PMU version.
