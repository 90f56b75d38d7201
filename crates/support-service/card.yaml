name: support-service
description: Lets each tenant's support agent read that tenant's orders and refund them.

principal: [tenant]
facts:
  tenant: {type: string, minLength: 1}
  daily_cents: {type: integer, minimum: 0, description: The most that the tenant refunds in a day.}
  currency: {enum: [EUR, USD]}
  orders:
    description: The tenant's own orders, looked up by id.
    type: object
    additionalProperties:
      type: object
      properties: {total: {type: integer}, refunded: {type: integer}, note: {type: string}}
      required: [total, refunded]
handlerFacts: [currency]

denied: ["delete_*"]

approvers:
  manager: {roles: [manager]}

rules:
  - tools: [get_order, refund]
    require: args.order in facts.orders
    reason: no_such_order
    message: There is no such order.

budgets:
  # This counts an order's refunds together, so that a refund in parts needs the manager too.
  order:
    tools: [refund]
    of: args.cents
    per: facts.tenant + '/' + args.order
    window: 30d
    max: 10000
    else: ask
    reason: needs_manager
    message: A manager must approve an order's refunds past 10,000 cents.
  daily:
    tools: [refund]
    of: args.cents
    per: facts.tenant
    window: 24h
    max: facts.daily_cents
    reason: daily_limit
    message: No more can be refunded today.

tools:
  - name: get_order
    description: Gives an order's total and what has been refunded, in cents, and the customer's note.
    writes: false
    args:
      type: object
      properties:
        order: &order {type: string, pattern: "^[a-z0-9-]{1,32}$"}
      required: [order]
  - name: refund
    description: Refunds an order, or a part of it.
    writes: true
    output: trusted
    args:
      type: object
      properties:
        order: *order
        cents: {type: integer, minimum: 1, maximum: 1000000}
      required: [order, cents]
    log: [order, cents]
    lock: facts.tenant + '/' + args.order
    afterUnknown: ask
    approvers: manager
    rules:
      - require: args.cents <= facts.orders[args.order].total - facts.orders[args.order].refunded
        reason: exceeds_order
        message: That is more than is left to refund on this order.

tests:
  - name: only the tenant's orders, and only what is left on them
    events:
      - &acme
        session:
          trust: tracked
          facts: &facts {tenant: acme, daily_cents: 20000, orders: {o-1: {total: 50000, refunded: 0}, o-2: {total: 900, refunded: 400}}}
      - {tool: refund, arguments: {order: o-2, cents: 501}, expect: {decision: deny, reason: exceeds_order}}
      - {tool: refund, arguments: {order: o-2, cents: 500}, expect: &allow {decision: allow}}
      - {tool: refund, arguments: {order: o-9, cents: 1}, expect: &unknown {decision: deny, reason: no_such_order}}
      - {tool: get_order, arguments: {order: o-9}, expect: *unknown}
      - {tool: get_order, arguments: {order: ../../globex/orders/o-1}, expect: {decision: deny, reason: bad_arguments}}
      - {tool: delete_order, expect: {decision: deny, reason: denied}}

  - name: a large refund needs a manager, even in parts
    events:
      - *acme
      - &hundred {tool: refund, arguments: {order: o-1, cents: 10000}, expect: *allow}
      - {tool: refund, arguments: {order: o-1, cents: 1}, as: more, expect: &waits {decision: needs_approval, reason: needs_manager}}
      - {approve: more, by: clerk, roles: [clerk], expect: *waits}
      - {approve: more, by: manager, roles: [manager], expect: *allow}

  - name: a refund waits once the model has read a customer's note
    events:
      - *acme
      - {tool: get_order, arguments: {order: o-1}, expect: *allow}
      - {tool: refund, arguments: {order: o-1, cents: 1}, expect: {decision: needs_approval, reason: untrusted_source}}

  - name: each tenant has its own daily limit
    events:
      - *acme
      - *hundred
      - {tool: refund, arguments: {order: o-1, cents: 10001}, expect: {decision: deny, reason: daily_limit}}
      - {session: {trust: tracked, facts: {<<: *facts, tenant: globex, daily_cents: 10000}}}
      - *hundred
      - {tool: refund, arguments: {order: o-2, cents: 1}, expect: {decision: deny, reason: daily_limit}}
