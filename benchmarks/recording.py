"""What recording a tool call costs, against bare appends, MLflow and the OpenTelemetry SDK.

The call has 2 KB in all: 1 KB of arguments and 1 KB of result. The contenders take turns in short
rounds, so that the disk's moods fall on all alike, and each figure is the median of the rounds.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import tracekit
from benchmarks import peers

TEXT = ("The parcel left the depot on Monday and should reach the customer by Friday. " * 13)[:1000]
ROUNDS, CALLS = 21, 200

FIVE_RULES = """
policy:
  - {allow: [note], roles: [support]}
  - {deny: [note], when: context.fraud_review}
  - {escalate: [note], when: args.amount > 200}
verifiers:
  - {name: positive, tools: [note], require: args.amount > 0}
  - {name: known-order, tools: [note], require: 'args.order_id.startsWith("W")'}
"""

SESSION_RULES = """
limits: {steps: 100000, repeats: 100000}
verifiers:
  - name: within-total
    tools: [note]
    let: {order: 'latest("get_order", "order_id", args.order_id)'}
    require: args.amount <= order.total
"""

MLFLOW = """
import json, os, statistics, sys, time
os.environ.update(MLFLOW_ENABLE_ASYNC_TRACE_LOGGING="false", MLFLOW_LOGGING_LEVEL="ERROR")
import mlflow
folder, text = sys.argv[1:]
mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
mlflow.set_experiment("bench")
@mlflow.trace(span_type="TOOL")
def note(order_id, amount, text):
    return text
times = []
for _ in range(110):
    start = time.perf_counter()
    note("W1", 20.0, text)
    times.append(time.perf_counter() - start)
assert len(mlflow.search_traces(return_type="list", max_results=200)) == 110
print(json.dumps(statistics.median(times[10:]) * 1e6))
"""

Contender = Callable[[], AbstractContextManager[Callable[[], object]]]


@tracekit.tool
def note(order_id: str, amount: float, text: str) -> str:
    return text


@tracekit.tool
def get_order(order_id: str) -> dict[str, float]:
    return {"total": 400}


def bare(folder: Path) -> Contender:
    @contextmanager
    def contender() -> Iterator[Callable[[], object]]:
        file, data = os.open(folder / "bare", os.O_WRONLY | os.O_CREAT | os.O_APPEND), TEXT.encode()

        def two_appends() -> None:
            for _ in range(2):
                os.write(file, data)
                os.fdatasync(file)

        yield two_appends
        os.close(file)

    return contender


def recorded(folder: Path, **options: object) -> Contender:
    @contextmanager
    def contender() -> Iterator[Callable[[], object]]:
        context = {"fraud_review": False}
        with tracekit.session("bench", store=folder, role="support", context=context, **options):
            yield lambda: note("W1", 20.0, TEXT)

    return contender


def otel(folder: Path, *, compact: bool) -> Contender:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

    @contextmanager
    def contender() -> Iterator[Callable[[], object]]:
        with (folder / "spans").open("a") as file:
            provider = TracerProvider()
            exporter = ConsoleSpanExporter(out=file)
            if compact:  # one line a span, which is quicker than the exporter's indented default
                exporter.formatter = lambda span: span.to_json(None) + "\n"
            provider.add_span_processor(SimpleSpanProcessor(exporter))
            tracer = provider.get_tracer("bench")

            def span() -> None:
                with tracer.start_as_current_span("execute_tool note") as current:
                    current.set_attributes({"order_id": "W1", "amount": 20.0, "text": TEXT})
                    current.set_attribute("result", TEXT)

            yield span

    return contender


def mean_us(call: Callable[[], object], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count * 1e6


def race(contenders: dict[str, Contender]) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, contender in contenders.items():
            with contender() as call:
                call()
                times[name].append(mean_us(call, CALLS))
    return {name: statistics.median(rounds) for name, rounds in times.items()}


def early_and_late_us(folder: Path) -> tuple[float, float]:
    """Steps 25 to 75 and 4,975 to 5,025 of a session whose rule looks back at its first step."""
    (folder / "session.yaml").write_text(SESSION_RULES)
    early, late = [], []
    for _ in range(3):
        with tracekit.session("bench", store=folder / "long", guards=folder / "session.yaml"):
            get_order("W1")
            times = [mean_us(lambda: note("W1", 20.0, TEXT), 1) for _ in range(5025)]
        early += times[25:75]
        late += times[-50:]
    return statistics.median(early), statistics.median(late)


def import_ms(modules: list[str]) -> list[float]:
    """Both sides load bytecode from one new cache, since a checkout may have none of its own."""
    code = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"
    commands = [[sys.executable, "-c", code.format(module)] for module in modules]
    with tempfile.TemporaryDirectory() as cache:
        env = {**os.environ, "PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        runs = [[float(subprocess.check_output(c, env=env)) for c in commands] for _ in range(16)]
    return [statistics.median(times) * 1000 for times in zip(*runs[1:], strict=True)]


def row(work: str, ours: float, theirs: float, unit: str, target: str) -> None:
    print(f"{work}: {ours:,.0f} / {theirs:,.0f} {unit} = {ours / theirs:.2f} (target: {target})")


def main() -> None:
    mlflow = peers.python_with("mlflow", "mlflow==3.18.2")
    with tempfile.TemporaryDirectory(dir=peers.ROOT / ".tools") as name:
        folder = Path(name)
        (folder / "five.yaml").write_text(FIVE_RULES)
        us = race(
            {
                "bare": bare(folder),
                "synced": recorded(folder / "synced"),
                "rules": recorded(folder / "rules", guards=folder / "five.yaml"),
                "unsynced": recorded(folder / "unsynced", sync=False),
                "otel": otel(folder, compact=False),
                "lines": otel(folder, compact=True),
            }
        )
        row("a synced call, to two bare appends", us["synced"], us["bare"], "µs", "at most 1.3")
        row("the same with five rules", us["rules"], us["bare"], "µs", "at most 2")
        theirs = peers.run(mlflow, MLFLOW, folder, TEXT)
        row("MLflow, to a synced call", theirs, us["synced"], "µs", "at least 10")
        row("an unsynced call, to the OTel SDK", us["unsynced"], us["otel"], "µs", "at most 0.5")
        row("the same, to its one-line JSON", us["unsynced"], us["lines"], "µs", "at most 0.5")
        early, late = early_and_late_us(folder)
        row("step 5,000, to step 50", late, early, "µs", "at most 1.5")
    ours, theirs = import_ms(["tracekit", "opentelemetry.sdk.trace"])
    row("import tracekit, to the OTel SDK", ours, theirs, "ms", "at most 1")


if __name__ == "__main__":
    main()
