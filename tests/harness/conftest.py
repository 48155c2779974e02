import subprocess
import sys
import textwrap

import pytest

import tracekit


def outcome(tool, *args):
    try:
        tool(*args)
    except tracekit.Blocked as blocked:
        return "waits" if isinstance(blocked, tracekit.ApprovalRequired) else "denied"
    return "ran"


@pytest.fixture
def guards(tmp_path):
    """Writes a guards file and gives its path."""

    def write(text, name="guards.yaml"):
        (tmp_path / name).write_text(textwrap.dedent(text))
        return tmp_path / name

    return write


@pytest.fixture
def rows():
    """Runs a query on the test's store, and gives tuples."""
    return lambda query: [tuple(row.values()) for row in tracekit.Store().sql(query).to_pylist()]


@pytest.fixture
def recorded():
    """A session's events of one kind, as the public models."""
    return lambda id, kind: [e for e in tracekit.Store().load(id).events if e.kind == kind]


@pytest.fixture
def agent(tmp_path):
    """Starts a script in a process of its own, which does not outlive the test."""
    started = []

    def start(source, *args):
        script = tmp_path / f"agent{len(started)}.py"
        script.write_text("import os, sys, time, tracekit\n" + textwrap.dedent(source))
        command = [sys.executable, script, *map(str, args)]
        started.append(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()


@pytest.fixture
def ran():
    """What the tools below did."""
    return []


@pytest.fixture
def refund(ran):
    @tracekit.tool
    def refund(order_id: str, amount: float) -> dict:
        ran.append(amount)
        return {"refunded": amount}

    return refund


@pytest.fixture
def send_email(ran):
    @tracekit.tool
    def send_email(body: str) -> str:
        ran.append(body)
        return "sent"

    return send_email


@pytest.fixture
def over_50(guards):
    return guards("""
        tools: {refund: {effect: irreversible}, send_email: {effect: irreversible}}
        policy:
          - {allow: [refund, send_email]}
          - {escalate: [refund], when: args.amount > 50, reason: A large refund.}
          - {deny: [refund], when: has(context.fraud) && context.fraud, reason: Fraud review.}
    """)
