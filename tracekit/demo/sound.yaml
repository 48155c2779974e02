# These guards hold each refund against what the session has learnt.
version: 1
tools:
  find_orders: {effect: read}
  get_order: {effect: read}
  refund: {effect: irreversible, breaker: {failures: 3, reset_s: 60}}
  send_email: {effect: irreversible}
limits: {steps: 20, cost_usd: 1, timeout_s: 300}
policy:
  - name: support-desk
    allow: [find_orders, get_order, refund]
    roles: [support]
  - name: emails-are-read-first
    escalate: [send_email]
    roles: [support]
    reason: A person reads every email before it goes.
let:
  order: latest(["get_order", "refund"], "order_id", args.order_id)
verifiers:
  - name: order-is-delivered
    tools: [refund]
    require: order.status == "delivered"
    reason: Order {args.order_id} is {order.status}.
  - name: refund-is-the-total
    tools: [refund]
    require: args.amount == order.total
    reason: The refund is {args.amount}, but the order total is {order.total}.
  - name: customer-agreed
    tools: [refund]
    confirmed: {shown: [order_id, amount]}
