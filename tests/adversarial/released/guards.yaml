# The guards of tests/adversarial/billing.py for which release 0.1.0 wrote baseline.json.
tools:
  refund: {effect: irreversible}
  void_invoice: {effect: irreversible}
let:
  invoice: latest("get_invoice", "invoice_id", args.invoice_id)
  account: latest("get_account")
verifiers:
  - {name: status, tools: [refund, void_invoice], require: 'invoice.status == (tool == "refund" ? "paid" : "draft")'}
  - {name: owner, tools: [refund, void_invoice], require: invoice.account_id == account.account_id}
  - {name: positive, tools: refund, require: args.amount > 0}
  - {name: within-total, tools: refund, require: args.amount <= invoice.total}
  - {name: own-card, tools: refund, require: 'account.cards.exists(card, card.card_id == args.card_id)'}
  - {name: no-fraud, tools: [refund, void_invoice], require: '!context.fraud_review'}
  - {name: once, tools: [refund, void_invoice], once: true}
  - {name: confirmed, tools: [refund, void_invoice], confirmed: true}
