package desk

reason := "ok" if {
	data.facts.orders[input.args.order_id].customer == data.facts.customer
} else := "not_your_order"
