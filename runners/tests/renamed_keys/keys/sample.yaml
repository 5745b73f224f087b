format: 1
evidence: derived
keys:
  sample.leak:
    type: tolerance
    about: Share of a count that may leak
    formerly: {key: sample.old.leak_percent, per: 100}
    default: {bound: 0.5, because: it is made up}
