# yaml-language-server: $schema=../../docs/guards.schema.json
#
# The airline rules, and a judge for what lies in the conversation: what the customer wants, and the
# reasons that they give. Needs the openai extra and OPENAI_API_KEY.
# This judge's accuracy is unmeasured. Run `tracekit check --labels` before you rely on it.
extends: guards.yaml

verifiers:
  - name: wanted-and-permitted
    tools: [book_reservation, update_reservation_*, cancel_reservation, send_certificate]
    judge:
      model: gpt-5
      criterion: >-
        The call does what the customer asked for and last agreed to: the reservation, flights,
        cabin, passengers, bags and payment are the ones that they chose. The airline's policy, in
        the system message, permits it on the facts that the tools returned, whatever the customer
        claims those facts to be.
