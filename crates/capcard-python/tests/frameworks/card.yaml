name: desk
tools:
  - name: refund
    writes: true
    output: trusted
    args:
      type: object
      properties:
        order: {type: string}
        amount: {type: number, exclusiveMinimum: 0}
      required: [order, amount]
    rules:
      - {require: "args.amount <= 100", else: ask, reason: over_limit}
      - {require: "args.amount <= 1000", reason: far_too_much}
  - {name: read_receipt, writes: false, args: [order]}
  - name: send
    writes: true
    output: trusted
    args:
      type: object
      properties:
        to: {type: string}
        copies: {type: integer, default: 2}
        note: {type: string}
      required: [to]
    tainted: {require: "said(args.to) || args.to in seen.friends", else: ask}
  - name: list_friends
    writes: false
    result: {type: array, items: {type: string}}
    remember: {friends: result}
  - {name: delegate, writes: false, output: trusted, args: [input]}
  - {name: delete_customer, writes: true, permission: deny, args: [customer]}
budgets:
  daily: {tools: [refund], of: args.amount, per: "'all'", window: 24h, max: 250, else: ask, reason: daily_limit}
