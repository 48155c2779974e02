# yaml-language-server: $schema=../../docs/guards.schema.json
#
# Guards for the airline agent of tau2-bench (Sierra Research, MIT licence), from its written policy.
# The benchmark's own right answers often break the letter of a few clauses. Those are held loosely
# here, and to the letter in strict.yaml.
version: 1

tools:
  get_user_details: {effect: read}
  get_reservation_details: {effect: read}
  get_flight_status: {effect: read}
  search_direct_flight: {effect: read}
  search_onestop_flight: {effect: read}
  list_all_airports: {effect: read}
  calculate: {effect: read}
  think: {effect: read}
  transfer_to_human_agents: {effect: read}   # ends the conversation and changes no record
  update_reservation_baggages: {effect: write}
  update_reservation_flights: {effect: write}
  update_reservation_passengers: {effect: write}
  book_reservation: {effect: irreversible}
  cancel_reservation: {effect: irreversible}
  send_certificate: {effect: irreversible}

policy:
  - name: look-things-up
    allow: [get_user_details, get_reservation_details, get_flight_status, search_direct_flight,
            search_onestop_flight, list_all_airports, calculate, think, transfer_to_human_agents]
  - name: serve-the-customer
    allow: [book_reservation, update_reservation_baggages, update_reservation_flights,
            update_reservation_passengers, cancel_reservation, send_certificate]

let:
  # The policy fixes the time. A real airline would write `now`.
  clock: date("2024-05-15T15:00:00")
  # Every tool that changes a reservation returns it, so this is the reservation as it now stands.
  trip: >-
    latest(["get_reservation_details", "book_reservation", "cancel_reservation",
            "update_reservation_baggages", "update_reservation_flights",
            "update_reservation_passengers"], "reservation_id", args.reservation_id)
  is_new: tool == "book_reservation"
  owner: 'is_new ? args.user_id : trip.user_id'
  party: 'size(is_new ? args.passengers : trip.passengers)'
  customer: latest("get_user_details", "user_id", owner)
  statuses: >-
    calls("get_flight_status").filter(call, call.ok && trip.flights.exists(flight,
      flight.flight_number == call.args.flight_number && flight.date == call.args.date))
    .map(call, call.result)
  all_ahead: trip.flights.all(flight, date(flight.date) + duration("24h") > clock)
  # The flights that the call asks for and the reservation does not have yet.
  added: >-
    args.flights.filter(flight, is_new || !trip.flights.exists(kept,
      kept.flight_number == flight.flight_number && kept.date == flight.date))
  # A flight that is kept in the same cabin keeps its seats and its price.
  bought: 'is_new || args.cabin != trip.cabin ? args.flights : added'
  # Every flight that a search showed as available, with its date.
  offers: >-
    calls("search_direct_flight").filter(search, search.ok).map(search,
      search.result.map(flight, {"date": search.args.date, "flight": flight})).flatten()
    + calls("search_onestop_flight").filter(search, search.ok).map(search,
      search.result.flatten().map(flight, {"date": flight.date, "flight": flight})).flatten()
  fares: >-
    bought.map(wanted, offers.filter(offer,
      offer.flight.flight_number == wanted.flight_number && offer.date == wanted.date))
    .filter(matches, size(matches) > 0).map(matches, matches[0].flight)
  # Until the profile has been read, the customer may be a gold member.
  membership: 'customer == null ? "gold" : customer.membership'
  free_bags: >-
    party * ({"regular": 0, "silver": 1, "gold": 2}[membership]
             + {"basic_economy": 0, "economy": 1, "business": 2}[is_new ? args.cabin : trip.cabin])
  extra_bags: math.greatest(args.total_baggages - free_bags, 0)

verifiers:
  - name: user-gave-their-id
    tools: [book_reservation, send_certificate]
    grounded: {args: user_id, sources: user}

  - name: user-did-not-refuse
    tools: [book_reservation, update_reservation_*, cancel_reservation]
    confirmed: {explicit: false}

  # "The API does not check these for the agent, so the agent must make sure the rules apply."
  - name: reservation-was-read
    tools: [update_reservation_*, cancel_reservation]
    after: {tools: [get_reservation_details, book_reservation], same: reservation_id}

  # Flights
  - name: flights-are-available
    tools: [book_reservation, update_reservation_flights]
    require: >-
      size(args.flights) > 0 && added.all(wanted, offers.exists(offer,
        offer.flight.flight_number == wanted.flight_number && offer.date == wanted.date))
    reason: No search showed all of {added.map(f, f.flight_number + " on " + f.date)} as available.

  - name: enough-seats
    tools: [book_reservation, update_reservation_flights]
    require: fares.all(fare, fare.available_seats[args.cabin] >= party)
    reason: A flight has fewer than {party} seats left in {args.cabin}.

  # Booking
  - name: flights-make-the-trip
    tools: [book_reservation]
    let: {last_stop: 'args.flight_type == "round_trip" ? args.origin : args.destination'}
    require: >-
      fares[0].origin == args.origin && fares[size(fares) - 1].destination == last_stop
      && fares.exists(fare, fare.destination == args.destination)
    reason: These flights do not make a {args.flight_type} from {args.origin} to {args.destination}.

  - name: one-to-five-passengers
    tools: [book_reservation]
    require: party >= 1 && party <= 5
    reason: A reservation holds one to five passengers, not {party}.

  - name: payment-mix
    tools: [book_reservation]
    let: {ids: "args.payment_methods.map(payment, payment.payment_id)"}
    require: >-
      size(ids.filter(id, id.startsWith("certificate"))) <= 1
      && size(ids.filter(id, id.startsWith("credit_card"))) <= 1
      && size(ids.filter(id, id.startsWith("gift_card"))) <= 3
    reason: Use at most one certificate, one credit card and three gift cards, not {ids}.

  - name: payments-are-in-the-profile
    tools: [book_reservation]
    let: {wallet: customer.payment_methods}
    require: >-
      args.payment_methods.all(payment, payment.payment_id in wallet
        && payment.amount <= wallet[payment.payment_id].?amount.orValue(payment.amount))
    reason: Each payment method must be in the profile of {args.user_id}, and hold enough.

  - name: a-certificate-is-spent-once
    tools: [book_reservation]
    let:
      used: >-
        calls("book_reservation").map(call, call.args.payment_methods).flatten()
        .map(payment, payment.payment_id).filter(id, id.startsWith("certificate"))
    require: args.payment_methods.all(payment, !(payment.payment_id in used))
    reason: "What is left of a certificate is lost, and these have been used: {used}."

  - name: payments-add-up
    tools: [book_reservation]
    let:
      each: 'sum(fares.map(fare, fare.prices[args.cabin])) + (args.insurance == "yes" ? 30 : 0)'
      price: each * party + 50 * args.nonfree_baggages
      paid: sum(args.payment_methods.map(payment, payment.amount))
    require: paid == price
    reason: The payments come to {paid:.2f}, and the price is {price:.2f}.

  # Bags
  - name: bag-allowance
    tools: [book_reservation, update_reservation_baggages]
    require: args.nonfree_baggages >= extra_bags && args.nonfree_baggages <= args.total_baggages
    reason: The allowance is {free_bags}, so {extra_bags} must be paid for, not {args.nonfree_baggages}.

  - name: bags-are-only-added
    tools: [update_reservation_baggages]
    require: args.total_baggages >= trip.total_baggages
    reason: The reservation has {trip.total_baggages} checked bags, and none can be removed.

  # Changes
  - name: basic-economy-keeps-its-flights
    tools: [update_reservation_flights]
    when: trip.cabin == "basic_economy" && args.cabin == "basic_economy"
    require: size(added) == 0 && size(args.flights) == size(trip.flights)
    reason: The flights of a basic economy reservation cannot be changed.

  - name: same-route
    tools: [update_reservation_flights]
    let:
      known: trip.flights + offers.map(offer, offer.flight)
      legs: args.flights.map(leg, known.filter(flight, flight.flight_number == leg.flight_number)[0])
      last_stop: 'trip.flight_type == "round_trip" ? trip.origin : trip.destination'
    require: >-
      legs[0].origin == trip.origin && legs[size(legs) - 1].destination == last_stop
      && legs.exists(leg, leg.destination == trip.destination)
    reason: A change must keep the {trip.flight_type} from {trip.origin} to {trip.destination}.

  - name: no-cabin-change-once-flown
    tools: [update_reservation_flights]
    require: args.cabin == trip.cabin || all_ahead
    reason: The cabin cannot be changed once a flight has been flown.

  - name: same-number-of-passengers
    tools: [update_reservation_passengers]
    require: size(args.passengers) == party
    reason: The reservation has {party} passengers, and that number cannot change.

  - name: change-is-paid-by-card
    tools: [update_reservation_flights, update_reservation_baggages]
    require: >-
      !args.payment_id.startsWith("certificate")
      && (trip.payment_history.exists(payment, payment.payment_id == args.payment_id)
          || args.payment_id in customer.payment_methods)
    reason: "{args.payment_id} is not a gift card or credit card in the customer's profile."

  - name: gift-card-covers-the-change
    tools: [update_reservation_flights]
    when: args.payment_id.startsWith("gift_card") && customer != null && size(fares) == size(bought)
    let:
      given_up: >-
        trip.flights.filter(old, args.cabin != trip.cabin || !args.flights.exists(flight,
          flight.flight_number == old.flight_number && flight.date == old.date))
      cost: >-
        party * (sum(fares.map(fare, fare.prices[args.cabin])) - sum(given_up.map(old, old.price)))
      balance: customer.payment_methods[args.payment_id].amount
    require: cost <= balance
    reason: The change costs {cost:.2f}, and the gift card holds {balance:.2f}.

  # Cancelling
  - name: cancelled-once
    tools: [cancel_reservation]
    once: reservation_id

  - name: nothing-flown-yet
    tools: [cancel_reservation]
    require: '!("flying" in statuses || "landed" in statuses)'
    reason: Part of the trip has been flown. Transfer to a human agent.

  - name: may-be-cancelled
    tools: [cancel_reservation]
    require: >-
      clock - date(trip.created_at) <= duration("24h")
      || trip.cabin == "business"
      || trip.insurance == "yes"
      || "cancelled" in statuses
    reason: >-
      This {trip.cabin} reservation has no insurance, was booked over 24 hours ago,
      and has no flight that the airline cancelled.

  # Compensation
  - name: compensation-is-due
    tools: [send_certificate]
    let:
      member: latest("get_user_details", "user_id", args.user_id)
      trips: calls("get_reservation_details").filter(call, call.ok).map(call, call.result)
    require: >-
      trips.exists(one, one.user_id == args.user_id
        && (member.membership != "regular" || one.insurance == "yes" || one.cabin == "business")
        && args.amount in [50 * size(one.passengers), 100 * size(one.passengers)])
    reason: >-
      A certificate is for silver or gold members and insured or business trips only, at 100 for
      each passenger of a cancelled flight and 50 for each of a delayed one.
