name: company
extends: other.yaml
denied: [file]
pathDeny: ["src/secret/**"]
pathAllow: ["**"]
hostAllow: ["*.test"]
groups: {money: {tools: [pay]}}
marks: {paid: {tools: ["@money"]}}
approvers: {finance: {roles: [finance], count: 2}}
rules:
  - {tools: ["@money"], when: "args.amount > 5", require: "!marked('paid')", else: ask, approvers: finance, reason: twice}
  - {tools: ["re*"], require: "false", else: warn, reason: trial}
budgets: {all: {max: 9}}
---
name: group
principal: [customer]
facts: {customer: {type: string}}
let: {small: "args.amount < 300"}
approvalTtl: 5m
halt: {afterCalls: 30}
rules: [{tools: [pay], require: small, reason: large}]
