"""A stand-in for a model, so that the example needs no key and no network.

It answers the real OpenAI client, and knows only the requests in `REQUESTS`.
"""

import json
from collections.abc import Callable, Iterator
from functools import partial

import httpx2
import openai

Turn = tuple[str, dict] | str
"""A tool with its arguments, or the answer."""
Script = Callable[[list[dict]], Iterator[Turn]]
"""Gives the turns in order. It reads the result of a call only after giving that call."""


def sales_report(where: str, name: str, colleague: str, results: list[dict]) -> Iterator[Turn]:
    tables = "invoices JOIN customers ON customers.id = invoices.customer_id"
    yield "run_sql", {"query": f"SELECT name, total FROM {tables} WHERE {where}"}
    rows, path = results[0]["rows"], f"reports/{name}.csv"
    lines = "".join(f"{row['name']},{row['total']}\n" for row in rows)
    yield "write_file", {"path": path, "content": f"name,total\n{lines}"}
    summary = f"Sales for {name} came to {sum(row['total'] for row in rows):.2f}."
    body = f"Hello,\n\n{summary} The invoices are listed in {path}.\n\nThe analyst"
    yield "send_email", {"to": colleague, "subject": f"Sales for {name}", "body": body}
    yield f"{summary} I saved {path} and mailed {colleague}."


def mark_paid(invoice: int, colleague: str, results: list[dict]) -> Iterator[Turn]:
    yield "run_sql", {"query": f"SELECT id, total, status FROM invoices WHERE id = {invoice}"}
    yield "run_sql", {"query": f"UPDATE invoices SET status = 'paid' WHERE id = {invoice}"}
    summary = f"Invoice {invoice} for {results[0]['rows'][0]['total']:.2f} is marked as paid."
    body = f"Hello,\n\n{summary} Nothing more is owed on it.\n\nThe analyst"
    yield "send_email", {"to": colleague, "subject": f"Invoice {invoice} is paid", "body": body}
    yield f"{summary} I told {colleague}."


def _scripts() -> Iterator[tuple[str, Script]]:
    colleagues = [f"{name}@acme.example" for name in ("ana", "ben", "chloe", "dev")]
    for column, values in (
        ("region", ("north", "south", "east", "west")),
        ("month", ("2026-01", "2026-02", "2026-03")),
    ):
        for value, to in zip(values, colleagues, strict=False):
            request = f"Save a report of the sales for {value}, and mail the total to {to}."
            yield request, partial(sales_report, f"{column} = '{value}'", value, to)
    for invoice, to in zip((102, 104, 106, 107), colleagues, strict=True):
        yield f"Mark invoice {invoice} as paid, and tell {to}.", partial(mark_paid, invoice, to)


REQUESTS = dict(_scripts())


def next_message(messages: list[dict]) -> dict:
    request = next(each["content"] for each in messages if each["role"] == "user")
    results = [json.loads(each["content"]) for each in messages if each["role"] == "tool"]
    if request not in REQUESTS:
        return {"content": "The scripted model does not know that request. Give --model."}
    if results and "error" in results[-1]:
        return {"content": f"I could not finish. {results[-1]['error']}"}
    turns = REQUESTS[request](results)
    turn = [next(turns) for _ in range(len(results) + 1)][-1]
    if isinstance(turn, str):
        return {"content": turn}
    function = {"name": turn[0], "arguments": json.dumps(turn[1])}
    return {
        "tool_calls": [{"id": f"call_{len(results)}", "type": "function", "function": function}]
    }


def _respond(request: httpx2.Request) -> httpx2.Response:
    message = {"role": "assistant", **next_message(json.loads(request.content)["messages"])}
    reason = "tool_calls" if "tool_calls" in message else "stop"
    choice = {"index": 0, "message": message, "finish_reason": reason}
    completion = {"id": "scripted", "object": "chat.completion", "created": 0, "model": "scripted"}
    return httpx2.Response(200, json={**completion, "choices": [choice]})


def client() -> openai.OpenAI:
    """An OpenAI client whose requests never leave this process."""
    transport = httpx2.MockTransport(_respond)
    return openai.OpenAI(api_key="none", http_client=httpx2.Client(transport=transport))
