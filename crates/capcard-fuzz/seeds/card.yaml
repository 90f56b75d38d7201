name: small
let: { most: 5, "over(x)": x > most }
tools:
  - &base
    name: a
    args: &args [n, "s"]
    rules:
      - require: >-
          !over(args.n)
          && args.s != 'é'
        reason: "too_\x62ig"
  - { <<: *base, name: b, args: *args } # a comment
tests:
  - { name: runs, events: [{ tool: a, arguments: { n: 1, s: x }, expect: { decision: allow } }] }
