@reason("not_your_order")
forbid (principal, action, resource)
unless { resource has customer && resource.customer == principal };

@reason("ok")
permit (principal, action, resource);
