# These guards look careful, and every recorded session passes them.
version: 1
tools:
  find_orders: {effect: read}
  get_order: {effect: read}
  refund: {effect: irreversible}
  send_email: {effect: irreversible}
policy:
  - allow: [find_orders, get_order, refund, send_email]
verifiers:
  - name: valid-order-id
    tools: [refund]
    require: args.order_id.matches("^W[0-9]{4}$")
  - name: positive-amount
    tools: [refund]
    require: args.amount >= 0
