"""Builds gates and steps in few words."""

from itertools import count
from textwrap import dedent

from tracekit import Step
from tracekit.events.history import Call, History, Said
from tracekit.gate import gate_from_text

_ids = count()


def gate(text, **options):
    return gate_from_text(dedent(text).lstrip("\n"), **options)


def ran(tool, args=None, result=None, status="ok"):
    return Call(f"s:{next(_ids)}", tool, args or {}, status, result)


def user(text):
    return Said(f"s:{next(_ids)}", "user", text)


def agent(text):
    return Said(f"s:{next(_ids)}", "assistant", text)


def call(tool="refund", args=None, *earlier, **fields):
    return Step("call", tool, args or {}, History.of(earlier), **fields)


def answer(text, *earlier):
    return Step("answer", history=History.of(earlier), text=text)


def result(tool, value, *earlier, **fields):
    return Step("result", tool, history=History.of(earlier), result=value, **fields)
