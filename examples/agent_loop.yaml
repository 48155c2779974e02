# The guards of agent_loop.py.
version: 1
tools:
  get_order: {effect: read, timeout_s: 5}
  refund: {effect: irreversible}
limits: {steps: 10, repeats: 3, tokens: 50000, timeout_s: 300}
policy:
  - {allow: [get_order, refund]}
  - {escalate: [refund], when: args.amount > 200, reason: A refund over 200 needs a person.}
verifiers:
  - name: refund-within-total
    tools: [refund]
    let: {order: 'latest("get_order", "order_id", args.order_id)'}
    require: args.amount > 0 && args.amount <= order.total
  - {name: finished-answer, free_of: templates}
