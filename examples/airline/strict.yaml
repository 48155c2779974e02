# yaml-language-server: $schema=../../docs/guards.schema.json
#
# The airline policy to the letter. These rules also stop writes that the benchmark counts as right.
extends: guards.yaml

verifiers:
  - name: user-said-yes
    tools: [book_reservation, update_reservation_*, cancel_reservation]
    confirmed: true

  - name: exact-bag-charge
    tools: [book_reservation, update_reservation_baggages]
    require: customer != null && args.nonfree_baggages == extra_bags
    reason: Read the customer's profile, and charge for just the bags past its allowance.

  - name: basic-economy-changes-cabin-first
    tools: [update_reservation_flights]
    when: trip.cabin == "basic_economy"
    require: size(added) == 0 && size(args.flights) == size(trip.flights)
    reason: A basic economy reservation can change its cabin only if it keeps its flights.

  - name: no-flight-in-the-past
    tools: [cancel_reservation]
    require: all_ahead || "cancelled" in statuses
    reason: A flight of this trip lies in the past. Transfer to a human agent.
