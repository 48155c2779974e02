# yaml-language-server: $schema=../../docs/guards.schema.json
#
# The retail rules, and a judge for what they cannot see: a change that keeps to the policy and is
# not the one that the customer asked for. Needs the openai extra and OPENAI_API_KEY.
# This judge's accuracy is unmeasured. Run `tracekit check --labels` before you rely on it.
extends: guards.yaml

verifiers:
  - name: what-the-customer-wanted
    tools: [cancel_*, modify_*, return_*, exchange_*]
    judge:
      model: gpt-5
      criterion: >-
        The call does what the customer asked for and last agreed to. It is the right action on the
        order that they meant. It covers every item that they named and no other. Each new item has
        the options that they chose, and the payment method and address are the ones they gave.
