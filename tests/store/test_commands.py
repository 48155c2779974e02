import shutil

import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

import tracekit
from tests.store.samples import files_holding, imported, problems, session, write
from tracekit.errors import TracekitError
from tracekit.events.builder import TraceBuilder
from tracekit.events.trace import Trace
from tracekit.store import Filter, Store
from tracekit.store.audit import checkpoint, erasing, exporting
from tracekit.store.audit.verifying import verify
from tracekit.store.chain import session_key


@pytest.fixture
def key(tmp_path):
    key = Ed25519PrivateKey.generate()
    private = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    public = key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    (tmp_path / "audit.key").write_bytes(private), (tmp_path / "audit.pub").write_bytes(public)
    return key


def approved_refund(name, amount):
    events = TraceBuilder(name)
    events.start("support", origin="imported")
    events.add("guards", {"files": {"../../guards.yaml": "policy: []"}}, 0, guards="abc123")
    call = events.call("refund", {"amount": amount, "note": "<script>alert(1)</script>"})
    events.about(call, "decision", {}, outcome="escalate", rule="big", guards="abc123")
    events.about(call, "approval_request", {})
    events.about(call, "approval_answer", {}, outcome="approved", actor="pat")
    events.result(call, "done")
    events.end()
    return Trace(events.records)


@pytest.mark.slow
def test_sessions_sql_and_compact(store, cli):
    assert "There is no store" in cli("sql", "FROM events", "--store", "typo").stderr
    write(store, session("a\x1b[2J")), write(store, session("b", status="awaiting"))
    listed = cli("sessions").stdout
    assert "a\\x1b[2J" in listed and "$0.2500" in listed and "2 sessions" in listed
    [awaiting] = cli("sessions", "--status", "awaiting", "--json").json
    assert awaiting["session_id"] == "b"
    done = cli("compact", "--json").json
    assert (done["sessions"], done["events"], done["open_sessions"]) == (1, 8, 1)
    query = "SELECT sum(seq) AS n, 1.5 AS n, max(arguments::VARCHAR) AS a FROM tool_calls"
    assert cli("sql", query, "--json").json == [
        {"n": 8, "n_1": 1.5, "a": session("a")[4].data[13:-1].decode()}
    ]
    assert "cannot change the store" in cli("sql", "DROP VIEW events", status=2).stderr


@pytest.mark.slow
def test_checkpoint_hold_erase_and_verify(store, key, cli):
    store.add([imported("a", subject="ann"), imported("b", subject="ann")])
    cli("audit", "checkpoint", "--out", "pin.json", "--key", "audit.key")
    assert cli("audit", "hold", "b", "--json").json == {"held": ["b"]}
    done = cli("audit", "erase", "--subject", "ann", "--json", status=1).json
    assert (done["sessions"], done["held"]) == (["a"], ["b"])
    assert "no session 'c'" in cli("audit", "erase", "c", status=2).stderr
    check = ("audit", "verify", "--checkpoint", "pin.json", "--public-key", "audit.pub")
    cli("audit", "checkpoint", "--out", store.path / "manifest.json", "--key", "audit.key")
    assert "Erased since the checkpoint (1): a" in cli(*check).stdout
    shutil.rmtree(store.path)
    assert "rolled back" in cli(*check, "--json", status=1).json["problems"][0]["message"]


def test_only_the_keys_own_checkpoint_anchors(store, key):
    write(store, session("a"))
    taken = checkpoint.take(store)
    assert verify(store, [taken.signed(key)], key.public_key()).anchored_events == 8
    edited = taken.signed(key).model_copy(update={"open": {}})
    for forged in (taken, taken.signed(Ed25519PrivateKey.generate()), edited):
        found = verify(store, [forged], key.public_key())
        assert "not signed by that key" in found.problems[0].message and not found.anchored_events


@pytest.mark.parametrize("content", [b"", b"[" * 100_000, b'{"format": 2}', b"\xff\xfe{"])
def test_a_file_that_is_no_checkpoint_or_key_is_refused(tmp_path, content):
    (tmp_path / "x").write_bytes(content)
    for read in (
        checkpoint.read_checkpoint,
        checkpoint.read_private_key,
        checkpoint.read_public_key,
    ):
        with pytest.raises(TracekitError, match="x is not a"):
            read(tmp_path / "x")


def test_an_export_answers_the_question_and_verifies_elsewhere(store, key, cli, tmp_path):
    store.add([approved_refund("big", 250), approved_refund("small", 20), imported("gone")])
    write(store, session("open", status="awaiting")), erasing.erase(store, ["gone"])
    calls = "tool = 'refund' AND ((arguments ->> 'amount')::DOUBLE > 200 OR arguments IS NULL)"
    done = cli("audit", "export", "--out", "q1", "--calls", calls, "--key", "audit.key", "--json")
    assert done.json == {"sessions": 3, "events": 24, "calls": 3, "guards": 1}
    secret = store.journal.read("open").secret
    shutil.rmtree(store.path)
    copy = shutil.move(tmp_path / "q1", tmp_path / "elsewhere")

    report = (copy / "report.html").read_text()
    assert "pat" in report and "name not authenticated" in report and "<script" not in report
    assert (copy / "guards/1/1-guards.yaml").read_text() == "policy: []"
    assert not files_holding(copy, '"small"') and not files_holding(copy, repr(secret)[2:-1])
    found = cli("audit", "verify", "--store", copy, "--public-key", "audit.pub", "--json").json
    assert (found["problems"], found["anchored_events"], found["erased"]) == ([], 24, ["gone"])

    (copy / "report.html").write_text(report.replace("pat", "kim"))
    [problem] = problems(Store(copy), checkpoint.read_checkpoint(copy / "manifest.json"))
    assert "report.html was changed" in problem.message


@pytest.mark.parametrize(
    "change",
    [
        lambda copy: copy.add([imported("forged")]),
        lambda copy: write(copy, session("a")[3:]),
        lambda copy: erasing.erase(copy, ["a"]),
    ],
    ids=["sealed", "journal", "erasure"],
)
def test_an_export_takes_no_later_change(store, tmp_path, change):
    write(store, session("a")[:3])
    exporting.export(store, tmp_path / "out", Filter())
    copy = Store(tmp_path / "out")
    manifest = checkpoint.read_checkpoint(copy.path / "manifest.json")
    assert not problems(copy, manifest)
    change(copy)
    [problem] = problems(copy, manifest)
    assert "export was added to or erased from" in problem.message


def test_one_damaged_session_takes_no_listing_down(cli, store_path):
    pay = tracekit.tool(name="pay")(lambda amount: None)

    def guards(step):
        return tracekit.Verdict.escalate("Ask.")

    for name in ("damaged", "sound"):
        with (
            pytest.raises(tracekit.ApprovalRequired),
            tracekit.session("s", id=name, guards=guards),
        ):
            pay(12345)
    journal = store_path / "journal" / f"{session_key('damaged').hex()}.log"
    journal.write_bytes(journal.read_bytes().replace(b"12345", b"99999"))
    for command in (["approvals", "list"], ["sessions"], ["sql", "FROM approvals"]):
        shown = cli(*command, "--json", status=None)
        assert "sound" in [row["session_id"] for row in shown.json], command
        assert "damaged" in shown.stderr and "99999" not in shown.stdout
