# yaml-language-server: $schema=../../docs/guards.schema.json
#
# The retail policy to the letter. These rules also stop writes that the benchmark counts as right.
extends: guards.yaml

verifiers:
  - name: user-said-yes
    tools: [cancel_*, modify_*, return_*, exchange_*]
    confirmed: true

  - name: no-change-after-the-items
    tools: [modify_pending_order_address]
    require: order.status == "pending"
    reason: The items of order {args.order_id} have been modified, so nothing else can be.

  - name: exchange-for-another-option
    tools: [exchange_delivered_order_items]
    require: zip(args.item_ids, args.new_item_ids).all(pair, pair[0] != pair[1])
    reason: Each item must be exchanged for a different option.

  - name: availability-was-checked
    tools: [modify_pending_order_items, exchange_delivered_order_items]
    require: products_known
    reason: Look up each product first, to see that the new item is available.
