# yaml-language-server: $schema=../docs/card.schema.json
name: order-queries
description: An assistant that reports the state of three orders, through one SQL statement.
denied: [shell, http]

loops:
  reporting: {readOnly: true}

tools:
  - name: run_sql
    description: >-
      Run `SELECT id, state FROM orders WHERE id = ?`, with the order's id as its one parameter.
    writes: false
    output: trusted
    args:
      type: object
      properties:
        sql: {type: string, maxLength: 1000}
        params: {type: array, items: {type: string, maxLength: 100}, maxItems: 10}
      required: [sql, params]
    # Objects are closed, so a row with any other column is withheld from the model.
    result:
      type: array
      maxItems: 1
      items:
        type: object
        properties:
          id: {type: string}
          state: {enum: [packed, shipped, delivered, cancelled]}
        required: [id, state]
    log: [sql, params]
    rules:
      # The whole statement is compared. Nothing parses SQL, so nothing can parse it wrongly.
      - require: args.sql.trim() == 'SELECT id, state FROM orders WHERE id = ?'
        reason: not_allowlisted
        message: The only statement is `SELECT id, state FROM orders WHERE id = ?`.
      - require: size(args.params) == 1 && args.params[0] in ['501', '502', '503']
        reason: id_not_allowlisted
        message: Give one parameter, the id of an order that this assistant covers.

  - name: cancel_order
    description: Cancel an order that has not shipped.
    writes: true
    output: trusted
    permission: ask
    args:
      type: object
      properties:
        order_id: {enum: ['501', '502', '503']}
      required: [order_id]
    log: [order_id]

tests:
  - name: the one statement runs, for a listed id
    events:
      - session: {loop: reporting}
      - tool: run_sql
        arguments: {sql: 'SELECT id, state FROM orders WHERE id = ?', params: ['501']}
        expect: {decision: allow}
      - tool: run_sql
        arguments: {sql: 'SELECT id, state FROM orders WHERE id = ?', params: ['999']}
        expect: {decision: deny, reason: id_not_allowlisted}
      - tool: run_sql
        arguments: {sql: 'SELECT id, state FROM orders WHERE id = ?', params: ['501', '502']}
        expect: {decision: deny, reason: id_not_allowlisted}

  - name: no other statement runs
    events:
      - session: {loop: reporting}
      - tool: run_sql
        arguments: {sql: SELECT * FROM orders, params: []}
        expect: {decision: deny, reason: not_allowlisted}
      - tool: run_sql
        arguments:
          sql: SELECT id, state FROM orders WHERE id = ?; DROP TABLE orders
          params: ['501']
        expect: {decision: deny, reason: not_allowlisted}
      - tool: run_sql
        arguments: {sql: 'DELETE FROM orders WHERE id = ?', params: ['501']}
        expect: {decision: deny, reason: not_allowlisted}

  - name: the reporting loop cannot write, even with approval
    events:
      - tool: cancel_order
        arguments: {order_id: '501'}
        source: user
        expect: {decision: needs_approval, reason: approval_required}
      - session: {loop: reporting}
      - tool: cancel_order
        arguments: {order_id: '501'}
        source: user
        answer: approve
        expect: {decision: deny, reason: write_not_on_this_loop}
