tools:
  refund: {effect: irreversible}
policy:
  - {allow: refund, roles: [support]}
  - {escalate: refund, when: args.amount > 200, reason: A refund over 200 needs a person.}
verifiers:
  - {tools: refund, once: order_id}
