name: shop # 😀
facts: {user: {type: string}}
let: {mine: "args.id == facts.user"}
pathDeny: [".pem"]
tools:
  - name: pay
    args: {properties: {id: {type: string}, way: {enum: [card, wire]}}}
    rules:
      - reason: not_yours
        require: >-
          mine && args.way == 'card'
§::00args.§2=05facts.§4000gro§5:11é