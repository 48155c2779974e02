# yaml-language-server: $schema=../../docs/guards.schema.json
#
# Guards for the retail agent of tau2-bench (Sierra Research, MIT licence), from its written policy.
# The benchmark's own right answers often break the letter of a few clauses. Those are held loosely
# here, and to the letter in strict.yaml.
version: 1

tools:
  find_user_id_by_email: {effect: read}
  find_user_id_by_name_zip: {effect: read}
  get_user_details: {effect: read}
  get_order_details: {effect: read}
  get_product_details: {effect: read}
  list_all_product_types: {effect: read}
  calculate: {effect: read}
  think: {effect: read}
  transfer_to_human_agents: {effect: read}   # ends the conversation and changes no record
  modify_user_address: {effect: write}
  modify_pending_order_address: {effect: write}
  modify_pending_order_payment: {effect: write}
  modify_pending_order_items: {effect: irreversible}
  cancel_pending_order: {effect: irreversible}
  return_delivered_order_items: {effect: irreversible}
  exchange_delivered_order_items: {effect: irreversible}

policy:
  - name: look-things-up
    allow: [find_user_id_by_email, find_user_id_by_name_zip, get_user_details, get_order_details,
            get_product_details, list_all_product_types, calculate, think, transfer_to_human_agents]
  - name: serve-the-customer
    allow: [modify_user_address, modify_pending_order_address, modify_pending_order_payment,
            modify_pending_order_items, cancel_pending_order, return_delivered_order_items,
            exchange_delivered_order_items]

let:
  # One customer to a conversation: the first one who was identified.
  sign_ins: calls(["find_user_id_by_email", "find_user_id_by_name_zip"]).filter(call, call.ok)
  customer_id: sign_ins[0].result
  customer: latest(["get_user_details", "modify_user_address"], "user_id", customer_id)
  # Every tool that changes an order returns it, so this is the order as it now stands.
  order: >-
    latest(["get_order_details", "cancel_pending_order", "modify_pending_order_address",
            "modify_pending_order_items", "modify_pending_order_payment",
            "return_delivered_order_items", "exchange_delivered_order_items"],
           "order_id", args.order_id)
  first_payment: order.payment_history[0]
  paid_with: order.payment_history.filter(p, p.transaction_type == "payment").map(p, p.payment_method_id)
  method: customer.payment_methods[args.payment_method_id]
  by_gift_card: args.payment_method_id.startsWith("gift_card")
  old_items: args.item_ids.map(id, order.items.filter(item, item.item_id == id)[0])
  products: old_items.map(item, latest("get_product_details", "product_id", item.product_id))
  products_known: products.all(product, product != null)
  new_items: zip(products, args.new_item_ids).map(pair, pair[0].variants[pair[1]])
  difference: sum(new_items.map(item, item.price)) - sum(old_items.map(item, item.price))

verifiers:
  # Who is being served
  - name: customer-identified
    tools: [cancel_*, modify_*, return_*, exchange_*]
    require: size(sign_ins) > 0
    reason: Identify the customer first, by email or by name and zip code.

  - name: own-profile
    tools: [modify_user_address]
    require: args.user_id == customer_id
    reason: "{args.user_id} is not the customer in this conversation."

  - name: own-order
    tools: [cancel_*, modify_pending_*, return_*, exchange_*]
    require: order.user_id == customer_id
    reason: Order {args.order_id} belongs to another customer.

  - name: user-did-not-refuse
    tools: [cancel_*, modify_*, return_*, exchange_*]
    confirmed: {explicit: false}

  # What state the order must be in. A change to its items moves it on, so that happens only once.
  - name: order-is-pending
    tools: [cancel_pending_order, modify_pending_order_items, modify_pending_order_payment]
    require: order.status == "pending"
    reason: Order {args.order_id} is {order.status}. Only a pending order can be cancelled or modified.

  - name: order-has-not-shipped
    tools: [modify_pending_order_address]
    require: order.status.startsWith("pending")
    reason: Order {args.order_id} is {order.status}, so its address can no longer change.

  - name: order-is-delivered
    tools: [return_*, exchange_*]
    require: order.status == "delivered"
    reason: Order {args.order_id} is {order.status}. Only a delivered order can be returned or exchanged.

  - name: accepted-reason
    tools: [cancel_pending_order]
    require: args.reason in ["no longer needed", "ordered by mistake"]
    reason: An order can be cancelled only as "no longer needed" or "ordered by mistake".

  # Items
  - name: items-are-in-the-order
    tools: [modify_pending_order_items, return_*, exchange_*]
    require: >-
      size(args.item_ids) > 0 && args.item_ids.all(id,
        size(args.item_ids.filter(other, other == id)) <= size(order.items.filter(item, item.item_id == id)))
    reason: Order {args.order_id} holds {order.items.map(item, item.item_id)}, not {args.item_ids}.

  - name: a-new-item-for-each-item
    tools: [modify_pending_order_items, exchange_*]
    require: size(args.new_item_ids) == size(args.item_ids)
    reason: There are {size(args.item_ids)} items and {size(args.new_item_ids)} new ones.

  - name: another-option-for-each-item
    tools: [modify_pending_order_items]
    require: zip(args.item_ids, args.new_item_ids).all(pair, pair[0] != pair[1])
    reason: Each item must change to a different option.

  - name: no-change-of-product
    tools: [modify_pending_order_items, exchange_*]
    let:
      catalogue: calls("get_product_details").filter(call, call.ok).map(call, call.result)
      ordered: calls("get_order_details").filter(call, call.ok).map(call, call.result.items).flatten()
    require: >-
      zip(old_items, args.new_item_ids).all(pair,
        catalogue.exists(p, p.product_id == pair[0].product_id && pair[1] in p.variants)
        || ordered.exists(item, item.product_id == pair[0].product_id && item.item_id == pair[1]))
    reason: Nothing shows that each of {args.new_item_ids} is the same product as the item it replaces.

  - name: new-items-are-available
    tools: [modify_pending_order_items, exchange_*]
    when: products_known
    require: new_items.all(item, item.available)
    reason: "Not available: {new_items.filter(item, !item.available).map(item, item.item_id)}."

  # Money
  - name: own-payment-method
    tools: [modify_pending_order_items, modify_pending_order_payment, return_*, exchange_*]
    require: args.payment_method_id in paid_with || args.payment_method_id in customer.payment_methods
    reason: "{args.payment_method_id} is not one of the customer's payment methods."

  - name: refund-to-original-or-gift-card
    tools: [return_delivered_order_items]
    require: args.payment_method_id == first_payment.payment_method_id || by_gift_card
    reason: A refund goes to the original method, {first_payment.payment_method_id}, or to a gift card.

  - name: a-different-payment-method
    tools: [modify_pending_order_payment]
    require: args.payment_method_id != paid_with[size(paid_with) - 1]
    reason: The order is already paid with {args.payment_method_id}.

  - name: gift-card-covers-the-total
    tools: [modify_pending_order_payment]
    when: by_gift_card
    require: method.balance >= first_payment.amount
    reason: The gift card holds {method.balance:.2f}, and the order costs {first_payment.amount:.2f}.

  - name: gift-card-covers-the-difference
    tools: [modify_pending_order_items, exchange_*]
    when: by_gift_card && products_known
    require: difference <= 0 || method.balance >= difference
    reason: The gift card holds {method.balance:.2f}, and the difference is {difference:.2f}.
