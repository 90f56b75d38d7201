name: reports
description: One card for every customer of a reporting service. Each has its own folder, limit and office hours.

principal: [tenant]
facts:
  tenant: {type: string, minLength: 1}
  plan: {enum: [free, team]}
  zone: {type: string, description: "The tenant's time zone, such as Europe/Paris."}

denied: ["delete_*"]
pathAllow: ["tenants/${facts.tenant}/**"]

let:
  day: now.getDayOfWeek(facts.zone)
  hour: now.getHours(facts.zone)

budgets:
  exports:
    tools: [export_report]
    per: facts.tenant
    window: 24h
    max: "{'free': 2, 'team': 100}[facts.plan]"
    reason: plan_limit
    message: The plan allows no more exports today.

tools:
  - name: read_report
    description: Reads a report from the tenant's folder.
    args: &path {type: object, properties: {path: {type: string}}, required: [path]}
    writes: false
  - name: export_report
    description: Writes today's figures to a file in the tenant's folder.
    args: *path
    writes: true
    output: trusted
    rules:
      - {require: day >= 1 && day <= 5 && hour >= 9 && hour < 17, else: ask, reason: out_of_hours}

tests:
  - name: a tenant reaches only its own folder
    events:
      - &north {session: {trust: tracked, facts: {tenant: north, plan: free, zone: Europe/Paris}}}
      - {tool: read_report, arguments: {path: tenants/north/may.csv}, expect: &allow {decision: allow}}
      - {tool: read_report, arguments: {path: tenants/south/may.csv}, expect: &outside {decision: deny, reason: path_not_allowed}}
      - {tool: read_report, arguments: {path: tenants/north/../south/may.csv}, expect: *outside}

  - name: the limit is the plan's, and each tenant has its own counter
    events:
      - {clock: "2030-01-07T10:00:00Z"}
      - *north
      - &export {tool: export_report, arguments: {path: tenants/north/may.csv}, expect: *allow}
      - *export
      - {<<: *export, expect: {decision: deny, reason: plan_limit}}
      - {facts: {plan: team}}
      - *export
      - {session: {trust: tracked, facts: {tenant: south, plan: free, zone: Europe/Paris}}}
      - {<<: *export, arguments: {path: tenants/south/may.csv}}

  - name: office hours are the tenant's own
    events:
      - {clock: "2030-01-07T08:30:00Z"}
      - *north
      - *export
      - {facts: {zone: America/New_York}}
      - {<<: *export, expect: &ask {decision: needs_approval, reason: out_of_hours}}
      - {clock: "2030-01-12T15:00:00Z"}
      - {<<: *export, expect: *ask}
