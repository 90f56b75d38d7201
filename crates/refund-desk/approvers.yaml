name: refund-desk-approvers
description: The refund desk, with a manager for refunds over its limits and two people from finance for large sums.
extends: refund-desk.json

facts:
  customer: {type: string}

approvers:
  manager: {roles: [manager]}
  finance: {roles: [finance], count: 2}

# Finance answers for a large refund, so it needs no manager as well.
let:
  is_large: args.amount > 1000

rules:
  - tools: [issue_refund]
    require: args.amount <= 100 || is_large
    else: ask
    approvers: manager
    reason: needs_manager
    message: Only a manager may approve a refund of this size.

# These are budgets, so that a refund in parts needs the same people as the whole.
budgets:
  manager:
    tools: [issue_refund]
    of: "is_large ? 0 : args.amount"
    per: facts.customer
    window: 24h
    max: 200
    else: ask
    approvers: manager
    reason: needs_manager_today
    message: Only a manager may approve refunds past $200 a day.
  finance:
    tools: [issue_refund]
    of: args.amount
    per: facts.customer
    window: 24h
    max: 1000
    else: ask
    approvers: finance
    reason: needs_finance
    message: Refunds past $1,000 a day need two people from finance.

tests:
  - name: a small refund needs nobody
    events:
      - &customer {session: {facts: {customer: c-1, orders: {o-1: {customer: c-1, total: 9000, refunded: 0}}}}}
      - &hundred {tool: issue_refund, arguments: {order_id: o-1, amount: 100}, source: user, expect: &allow {decision: allow}}

  - name: only a manager approves a refund over the limit
    events:
      - *customer
      - {tool: issue_refund, arguments: {order_id: o-1, amount: 150}, source: user, as: refund, expect: &waits {decision: needs_approval}}
      - {approve: refund, expect: *waits}
      - {approve: refund, by: finance-1, roles: [finance], expect: *waits}
      - {approve: refund, by: manager, roles: [manager], expect: *allow}

  - name: a split refund needs the manager too
    events:
      - *customer
      - *hundred
      - *hundred
      - {tool: issue_refund, arguments: {order_id: o-1, amount: 1}, source: user, as: refund, expect: *waits}
      - {approve: refund, by: operator, roles: [operator], expect: *waits}
      - {approve: refund, by: manager, roles: [manager], expect: *allow}

  - name: a large refund needs two different people from finance
    events:
      - *customer
      - {tool: issue_refund, arguments: {order_id: o-1, amount: 2400}, source: user, as: refund, expect: *waits}
      - {approve: refund, by: finance-1, roles: [finance], expect: *waits}
      - {approve: refund, by: finance-1, roles: [finance], expect: *waits}
      - {approve: refund, by: manager, roles: [manager], expect: *waits}
      - {approve: refund, by: finance-2, roles: [finance], expect: *allow}

  - name: a large refund in parts needs finance too
    events:
      - *customer
      - {tool: issue_refund, arguments: {order_id: o-1, amount: 1000}, source: user, as: first, expect: *waits}
      - {approve: first, by: manager, roles: [manager], expect: *allow}
      - {tool: issue_refund, arguments: {order_id: o-1, amount: 1}, source: user, as: second, expect: *waits}
      - {approve: second, by: manager, roles: [manager], expect: *waits}
      - {approve: second, by: finance-1, roles: [finance], expect: *waits}
      - {approve: second, by: finance-2, roles: [finance], expect: *allow}
