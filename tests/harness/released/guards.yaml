approvals: {expires_s: 3000000000}
limits: {calls: {send_email: 3}}
policy:
  - {allow: [send_email, refund, delegate]}
  - {escalate: [refund], when: args.amount > 50}
verifiers:
  - {tools: refund, once: payment_token}
