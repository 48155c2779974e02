import pytest

from benchmarks.example_guards import DOMAINS, ROOT, cases, stopped
from tests.guarding import agent, call, ran, user
from tracekit.gate import load_gate


@pytest.mark.parametrize("domain", DOMAINS)
def test_the_strict_guards_add_to_the_others(domain):
    plain, strict = (
        load_gate(ROOT / "examples" / domain / f) for f in ("guards.yaml", "strict.yaml")
    )
    assert set(plain.guard_names) < set(strict.guard_names)


@pytest.mark.parametrize(
    ("product", "rule"), [("shirt", "serve-the-customer"), ("shoe", "no-change-of-product")]
)
def test_a_shirt_is_exchanged_only_for_a_shirt(product, rule):
    items = [{"item_id": "1", "product_id": "shirt", "price": 9}]
    paid = [{"transaction_type": "payment", "payment_method_id": "card"}]
    order = {
        "order_id": "W1",
        "user_id": "ann",
        "status": "delivered",
        "items": items,
        "payment_history": paid,
    }
    step = call(
        "exchange_delivered_order_items",
        {"order_id": "W1", "item_ids": ["1"], "new_item_ids": ["2"], "payment_method_id": "card"},
        ran("find_user_id_by_email", result="ann"),
        ran("get_order_details", result=order),
        ran(
            "get_product_details",
            result={"product_id": product, "variants": {"2": {"available": True}}},
        ),
        agent("Shall I?"),
        user("Yes"),
    )
    assert load_gate(ROOT / "examples/retail/guards.yaml").decide(step).rule == rule


def test_the_example_guards_stop_most_bad_writes_and_few_right_ones(shared_data):
    found = [case for domain in DOMAINS for case in cases(shared_data, domain)]
    (bad, of_bad), (right, of_right) = stopped(found, "wrong", "rejected"), stopped(found, "right")
    assert (of_bad, of_right) == (427, 537)
    assert bad / of_bad >= 0.55 and right / of_right <= 0.03
    assert {case.decision.outcome for case in found} == {"allow", "deny"}
    assert not any(case.decision.error for case in found)
