name: shop
principal: [tenant]
facts:
  tenant: {type: string}
  user: {type: string}

approvers:
  finance: {roles: [finance], count: 2, notBy: facts.user}

budgets:
  parcels: {tools: [ship], per: facts.tenant, window: 24h, max: 4}

tools:
  - name: refund
    writes: true
    args:
      type: object
      properties: {customer: {type: string}, dollars: {type: number}, note: {type: string}}
      required: [customer, dollars]
    show: {Customer: args.customer, Dollars: args.dollars}
    rules:
      - require: args.dollars <= 1000
        else: ask
        approvers: finance
        reason: large_refund
        message: Refunds over $1,000 need two people from finance.
  - {name: send_mail, writes: true, permission: ask, args: [body, to]}
  - {name: ship, writes: true}
