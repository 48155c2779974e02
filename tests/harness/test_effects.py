import asyncio

import pytest

import tracekit


def effects(session):
    return [each for each in tracekit.Store().load(session.id).records if each.kind == "effect"]


def test_an_effect_is_recorded_under_the_call_that_it_ran_in():
    @tracekit.effect(ignore=["connection"])
    def pay(connection, amount, currency="EUR"):
        return {"paid": amount}

    @tracekit.tool
    def refund(amount: float):
        return pay(object(), amount)

    with tracekit.session("support") as session:
        assert refund(5) == {"paid": 5}

    [effect] = effects(session)
    assert (effect.name, effect.outcome) == ("pay", "ok")
    assert effect.arguments == {"amount": 5, "currency": "EUR"}
    assert effect.result == {"paid": 5}
    assert tracekit.Store().load(session.id).records[effect.parent].kind == "tool_call"


def test_an_async_effect_that_fails_is_recorded_and_raises_its_own_error():
    @tracekit.effect(name="send")
    async def deliver(to):
        raise LookupError("no such mailbox")

    with tracekit.session("support") as session, pytest.raises(LookupError):
        asyncio.run(deliver("ann"))

    [effect] = effects(session)
    assert (effect.name, effect.outcome) == ("send", "error")
    assert effect.result == "LookupError: no such mailbox"


def test_only_the_outermost_effect_is_recorded():
    inner = tracekit.effect(lambda: 1)

    @tracekit.effect
    def outer():
        return inner()

    with tracekit.session("support") as session:
        outer()

    assert [each.name for each in effects(session)] == ["outer"]


def test_outside_a_session_an_effect_only_runs(store_path):
    assert tracekit.effect(lambda: 1)() == 1
    assert not store_path.exists()


def test_a_generator_is_refused():
    def lines():
        yield "text"

    with pytest.raises(tracekit.TracekitError, match="lines is a generator"):
        tracekit.effect(lines)
