# Says which of a model's tool calls may run. Whatever it does not grant is refused.
name: "starter"

# These never run, whoever approves.
denied: [shell, delete_*]

tools:
  - name: lookup_order
    description: Show one order.
    writes: false
    # JSON Schema. An argument that is not listed here is refused.
    args:
      type: object
      properties:
        order_id: {type: string, maxLength: 40}
      required: [order_id]

  - name: issue_refund
    description: Pay back part of an order, in dollars.
    # A write runs only if its instruction came from the user.
    writes: true
    args:
      type: object
      properties:
        order_id: {type: string, maxLength: 40}
        amount: {type: number, exclusiveMinimum: 0}
      required: [order_id, amount]
    # A rule that is false denies the call, or with `else: ask`, holds it for a person.
    rules:
      - require: args.amount <= 100
        else: ask
        reason: over_limit

# Caps each order's sum, so that many small refunds cannot dodge the rule.
budgets:
  refunded: {tools: [issue_refund], of: args.amount, per: args.order_id, window: 30d, max: 200}

# `capcard test` runs these.
tests:
  - name: a small refund runs, a large one asks, and the sum is capped
    events:
      - tool: issue_refund
        arguments: {order_id: o-1, amount: 90}
        source: user
        expect: {decision: allow}
      - tool: issue_refund
        arguments: {order_id: o-1, amount: 105}
        source: user
        expect: {decision: needs_approval, reason: over_limit}
      - tool: issue_refund
        arguments: {order_id: o-1, amount: 150}
        source: user
        expect: {decision: deny, reason: budget_exceeded}

  - name: a document cannot order a refund
    events:
      - tool: issue_refund
        arguments: {order_id: o-1, amount: 5}
        source: retrieved_document
        expect: {decision: deny, reason: untrusted_source}
