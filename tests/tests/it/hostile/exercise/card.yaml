# The card that fuzzed calls and events meet: one of each feature.
name: fuzzed
denied: ["drop_*"]
pathAllow: ["src/**", "*.toml"]
pathDeny: ["*.key"]
hostAllow: ["*.shop.test"]
approvalTtl: 1h
halt: { on: [denied], afterCalls: 40 }
loops: { reading: { readOnly: true }, paying: { tools: [pay] } }
skills: { filing: { description: Files things., tools: [file] } }
facts:
  customer: { type: string }
  orders:
    type: object
    additionalProperties: { type: object, properties: { total: { type: number } } }
budgets:
  daily: { tools: [pay], max: 500, of: args.amount, per: "'all'", window: 24h }
  chatty: { max: 20, else: ask }
tools:
  - name: pay
    writes: true
    lock: args.to
    tainted: { require: "said(args.to) || args.to in seen.payees", else: ask }
    args:
      type: object
      required: [to, amount]
      properties:
        to: { type: string, maxLength: 40 }
        amount: { type: number, exclusiveMinimum: 0, multipleOf: 0.01 }
        order: { type: string, pattern: "^o-[0-9]+$" }
        when: { type: string, format: date-time }
        speed: { enum: [slow, fast], default: slow }
    rules:
      - { argument: amount, reason: invalid_amount }
      - { require: "args.amount <= 400", reason: far_too_much }
      - { require: "!has(args.order) || args.amount <= facts.orders[args.order].total", reason: over_total }
      - { require: "args.amount <= 100", else: ask, reason: over_limit }
  - name: list
    writes: false
    result: { type: array, items: { type: object, properties: { payee: { type: string } } } }
    remember: { payees: "result.map(p, p.payee)" }
  - name: file
    writes: true
    permission: ask
    args: [anything]
  - name: read
    writes: false
    output: trusted
    paths: ["path?"]
    urls: ["links.url?"]
    args:
      type: object
      properties:
        path: { type: string }
        links: { type: array, items: { type: object, properties: { url: { type: string } } } }
        text: { type: string }
        filter: { $ref: "#/$defs/filter" }
      $defs:
        filter:
          oneOf:
            - { type: object, required: [all], properties: { all: { type: array, items: { $ref: "#/$defs/filter" } } } }
            - { type: object, required: [is], properties: { is: {}, limit: { type: integer, default: 10 } } }
    rules:
      - { require: "!has(args.text) || links(args.text).all(link, said(link))", reason: strange_link }
