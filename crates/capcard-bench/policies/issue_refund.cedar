// Cedar has no rule order and no "ask": the glue takes the first of the policies that forbade.
// Amounts are in cents.
@reason("untrusted_source")
forbid (principal, action, resource) unless { context.source == "user" };

@reason("not_your_order")
forbid (principal, action, resource)
unless { resource has customer && resource.customer == principal };

@reason("invalid_amount")
forbid (principal, action, resource) unless { context.amount > 0 };

@reason("exceeds_order_total")
forbid (principal, action, resource)
when { resource has total && context.amount > resource.total - resource.refunded };

@reason("over_limit")
forbid (principal, action, resource) when { context.amount > 10000 };

@reason("daily_limit")
forbid (principal, action, resource) when { principal.spent + context.amount > 20000 };

@reason("ok")
permit (principal, action, resource);
