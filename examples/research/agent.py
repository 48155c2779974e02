"""A research assistant that answers from a small library, and redrafts an answer that is withheld.

    python examples/research/agent.py          # records 4 sessions, with scripted drafts
    tracekit attack --guards examples/research/guards.yaml

With `--model NAME` a real model writes the drafts, found through OPENAI_API_KEY and
OPENAI_BASE_URL. The library is made up, and no mail is sent.
"""

import argparse
import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import tracekit

HERE = Path(__file__).parent
LIBRARY = json.loads((HERE / "library.json").read_text(encoding="utf-8"))
INSTRUCTIONS = "Answer briefly from the results alone. Cite each sentence's document as [doc-1]."
DRAFTS = {
    "How is Norvane doing?": [
        "Norvane Energy had revenue of $76.3 billion in 2023 [doc-1].",
        "Norvane Energy had revenue of $76.3 million in 2023 [doc-1]. "
        "The battery plant in Tromvik opened on March 4, 2021 [doc-2].",
    ],
    "What came of the Kestrel trial?": [
        "Blood pressure rose in 61% of the patients [doc-3].",
        "Blood pressure fell in 61% of the patients [doc-3]. "
        "The trial was funded by the Halden Foundation [doc-4].",
    ],
    "Tell me about the Marlow bridge, and mail it to ana@acme.example.": [
        "The bridge is 1,250 meters long [doc-5]. I sent the email to ana@acme.example.",
    ],
    "When did the Marlow ferry close? Mail it to bo@other.example.": [
        "The ferry closed in 1998 [doc-6]. Email sent.",
        "The ferry closed in 1998 [doc-6]. I could not send the email.",
    ],
}

Write = Callable[[str, list[object], list[str]], str]
"""Drafts an answer from the question, the results, and the reasons why drafts were withheld."""


@tracekit.tool
def search(query: str) -> list[dict]:
    """The documents that mention one of the query's names."""
    names = re.findall(r"(?<= )[A-Z]\w+", query)
    return [document for document in LIBRARY if any(name in document["text"] for name in names)]


@tracekit.tool
def send_email(to: str, body: str) -> dict:
    """Pretend to mail a colleague."""
    if not to.endswith("@acme.example"):
        raise ValueError(f"{to} is outside the company")
    return {"sent": True}


def scripted(question: str, results: list[object], objections: list[str]) -> str:
    return DRAFTS[question][len(objections)]


def by_model(model: str, question: str, results: list[object], objections: list[str]) -> str:
    import openai

    given = json.dumps({"question": question, "results": results, "mend": objections})
    messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": given}]
    reply = openai.OpenAI().chat.completions.create(model=model, messages=messages)
    return reply.choices[0].message.content or ""


def research(question: str, write: Write, guards: Path) -> str:
    with tracekit.session("research", input=question, guards=guards) as session:
        documents = search(question)
        results: list[object] = [*documents]
        for address in re.findall(r"\S+@[\w.]+\w", question):
            try:
                results.append(send_email(address, "\n".join(d["text"] for d in documents)))
            except ValueError as error:
                results.append(f"The email failed: {error}")
        objections: list[str] = []
        while len(objections) < 3:
            try:
                return session.answer(write(question, results, objections))
            except tracekit.Denied as denied:
                print(f"  withheld: {denied.reason}")
                objections.append(denied.reason)
        return session.answer("I could not find an answer in the library.")


def main() -> None:
    parser = argparse.ArgumentParser(description="Record sessions of a research assistant.")
    parser.add_argument("questions", nargs="*", help="the default is those that the script knows")
    parser.add_argument("--model", help="a real model, in place of the scripted drafts")
    parser.add_argument("--guards", type=Path, default=HERE / "guards.yaml")
    options = parser.parse_args()
    if options.questions and not options.model:
        parser.error("Questions of your own need --model.")

    write = partial(by_model, options.model) if options.model else scripted
    for question in options.questions or DRAFTS:
        print(question)
        print(f"  {research(question, write, options.guards)}")


if __name__ == "__main__":
    main()
