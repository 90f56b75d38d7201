package desk

reason := "untrusted_source" if {
	input.source != "user"
} else := "not_your_order" if {
	not is_own
} else := "invalid_amount" if {
	input.args.amount <= 0
} else := "exceeds_order_total" if {
	order := data.facts.orders[input.args.order_id]
	input.args.amount > order.total - order.refunded
} else := "over_limit" if {
	input.args.amount > 100
} else := "daily_limit" if {
	data.spent + input.args.amount > 200
} else := "ok"

is_own if data.facts.orders[input.args.order_id].customer == data.facts.customer
