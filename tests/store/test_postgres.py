"""What is particular to many hosts."""

import os
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

import tracekit
from tests.store.samples import append, imported, problems, session, write
from tracekit.errors import StoreError
from tracekit.store import Store
from tracekit.store.audit import checkpoint, erasing
from tracekit.store.moving import Moved, move

AGENT = """
import sys, tracekit

@tracekit.tool
def refund(amount: float):
    with open(sys.argv[1], "a") as file:
        file.write("refunded\\n")

def guard(step):
    return tracekit.Verdict.escalate("Ask a person.")

def announce(approval):
    print(approval.event_id, flush=True)

with tracekit.session("support", id="s", guards=guard, wait_s=120, on_approval=announce):
    refund(300)
"""

OWNER = """
import sys
from tests.store.samples import append
from tracekit.events.record import Record
from tracekit.store import Store
writer = Store().open("a")
seq = len(writer.lock())
writer.append([Record("a", seq, 0, "state_change", b"{}", outcome="running")], sync=True)
writer.unlock()
print(flush=True), sys.stdin.read()
"""


@pytest.fixture
def store(postgres_url, tmp_path, monkeypatch):
    monkeypatch.setenv("TRACEKIT_JOURNAL", postgres_url)
    monkeypatch.setenv("TRACEKIT_ARCHIVE", str(tmp_path / "shared"))
    monkeypatch.setattr("tracekit.store.postgres.link.PATIENCE_S", 1)
    return Store()


@contextmanager
def host(*arguments, **options):
    """Another host's program, up to its first line of output. It is killed on the way out."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *arguments], **pipes, **options) as process:
        try:
            assert process.stdout.readline()
            yield
        finally:
            process.kill()


def drop_connections(postgres, url):
    others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    postgres.execute(f"SELECT pg_terminate_backend(pid, 10000) FROM {others}", url)


def test_one_host_pauses_and_dies_a_second_approves_and_a_third_resumes(
    store, bucket_url, tmp_path, monkeypatch, cli
):
    monkeypatch.setenv("TRACEKIT_ARCHIVE", bucket_url)
    monkeypatch.delenv("TRACEKIT_STORE")
    first, third, effects = tmp_path / "first", tmp_path / "third", tmp_path / "effects"
    for pod in (first, third):
        pod.mkdir()
        (pod / "agent.py").write_text(AGENT)
    with host("agent.py", effects, cwd=first):
        pinned = checkpoint.take(Store())
    shutil.rmtree(first)
    [approval] = tracekit.approvals()
    cli("approvals", "approve", approval.event_id, "--by", "pat")
    subprocess.run([sys.executable, "agent.py", effects], cwd=third, check=True)
    assert effects.read_text() == "refunded\n"
    assert Store().compact().sessions == 1 and not problems(Store(), pinned)
    calls = Store().sql("SELECT outcome, status, approver FROM tool_calls").to_pylist()
    assert calls == [{"outcome": "escalate", "status": "ok", "approver": "pat"}]


def test_two_hosts_never_both_continue_a_session(store, postgres, postgres_url):
    records = session("a")
    with closing(store.open("a")) as first:
        append(first, *records[:2])
        drop_connections(postgres, postgres_url)
        with host("-c", OWNER):
            for use in (first.lock, lambda: store.open("a")):
                with pytest.raises(StoreError, match="running in another process"):
                    use()
        with pytest.raises(StoreError, match="took session 'a' over"):
            first.lock()
    with closing(store.open("a")) as later:
        assert len(append(later)) == 3


def test_a_dropped_connection_is_made_again(store, postgres, postgres_url):
    records = session("a")
    with closing(store.open("a")) as writer:
        append(writer, *records[:2])
        drop_connections(postgres, postgres_url)
        writer.lock()
        drop_connections(postgres, postgres_url)
        writer.append(records[2:5], sync=True)
        writer.unlock()
        assert store.load("a").status == "running"
    assert store.load("a").records == records[:5]


@pytest.mark.parametrize("sealed_meanwhile", [False, True])
def test_a_commit_whose_answer_was_lost_is_stored_once(store, monkeypatch, sealed_meanwhile):
    from tracekit.store.postgres.link import Database, Dropped

    real, lost = Database.rows, []

    def lose_the_answer(link, query, parameters=()):
        answer = real(link, query, parameters)
        if "INSERT INTO tracekit.journal" in query and not lost:
            lost.append(real(link, "SELECT pg_advisory_unlock_all()"))
            link.close()
            assert not sealed_meanwhile or store.compact().events == 3
            raise Dropped("The connection was reset")
        return answer

    monkeypatch.setattr(Database, "rows", lose_the_answer)
    records = session("a")
    with closing(store.open("a")) as writer:
        assert append(writer, *records[:3]) == append(writer, *records[3:]) == []
    assert lost and store.load("a").records == records and not problems(store)


def test_a_guarded_tool_does_not_run_while_the_database_is_down(store, postgres):
    ran = []
    refund = tracekit.tool(lambda: ran.append(1))
    with tracekit.session("s", guards=lambda step: True):
        postgres.crash()
        with pytest.raises(StoreError, match=r"Cannot reach the journal at postgresql://127"):
            refund()
        assert not ran
        postgres.start()
        refund()
    assert ran == [1]


def test_an_agent_needs_only_to_append_and_read(store, postgres, postgres_url):
    store.add([imported("old")])
    role = f"agent_{os.urandom(4).hex()}"
    postgres.execute(
        f"""CREATE ROLE {role} LOGIN; GRANT USAGE ON SCHEMA tracekit TO {role};
        GRANT SELECT ON ALL TABLES IN SCHEMA tracekit TO {role};
        GRANT INSERT ON tracekit.journal TO {role}""",
        postgres_url,
    )
    agent = Store(journal=postgres_url.replace("postgres@", f"{role}@"))
    for name in ("new", "old"):
        with tracekit.session("support", id=name, store=agent):
            tracekit.tool(lambda: 1)()
    assert not agent.journal.seal_is_due(0) and not problems(agent)
    with pytest.raises(StoreError, match="permission denied"):
        agent.compact()
    assert store.compact().sessions == 2


def test_an_edited_row_is_caught(store, postgres, postgres_url):
    write(store, session("a"))
    edit = "convert_to(replace(convert_from(line, 'UTF8'), 'deny', 'allow'), 'UTF8')"
    postgres.execute(f"UPDATE tracekit.journal SET line = {edit}", postgres_url)
    assert [problem.event_id for problem in problems(store)] == ["a:5"]


def test_a_shared_journal_is_not_sealed_into_one_hosts_folder(store):
    write(store, session("a"))
    with pytest.raises(StoreError, match="Set TRACEKIT_ARCHIVE"):
        Store(archive="").compact()
    assert store.open_ids() == ["a"]


def test_a_newer_format_is_refused(store, postgres, postgres_url):
    store.journal.create()
    postgres.execute("UPDATE tracekit.format SET version = '2'", postgres_url)
    with pytest.raises(StoreError, match="format '2'"):
        Store().open("a")


@pytest.mark.parametrize("tail", ["@127.0.0.1:{port}/absent", "@127.0.0.1:{port}/x?nonsense"])
def test_no_error_shows_the_password(store, postgres, tail):
    with pytest.raises(StoreError) as caught:
        Store(journal="postgresql://postgres:hunter2" + tail.format(port=postgres.port)).open("a")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("journal_too", [True, False])
def test_a_moved_store_still_verifies(store, bucket_url, journal_too):
    local = Store(journal="", archive="")
    local.add([imported("a")]), local.add([imported("b")]), local.compact()
    erasing.erase(local, ["a"]), erasing.set_hold(local, ["b"], held=True)
    write(local, session("c", status="awaiting"))
    pinned, traces = checkpoint.take(local), list(local.traces())
    target = Store(journal=None if journal_too else "", archive=bucket_url)
    assert move(local, target) == (Moved(1, 5, 1) if journal_too else Moved(1, 0, 0))
    assert move(local, target) == Moved(0, 0, 0)
    shutil.rmtree(local.path if journal_too else local.path / "archive")
    assert list(target.traces()) == traces and erasing.holds(target) == ["b"]
    assert not problems(target, pinned)


def test_a_store_does_not_move_into_one_with_a_ledger(store):
    local = Store(journal="", archive="")
    local.add([imported("a")]), store.add([imported("b")])
    with pytest.raises(StoreError, match="ledger of its own"):
        move(local, store)


def test_a_database_in_sql_ascii_keeps_any_text(postgres, tmp_path, monkeypatch):
    postgres.ensure_running()
    postgres.execute("CREATE DATABASE plain ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
    monkeypatch.setenv("TRACEKIT_JOURNAL", postgres.url("plain"))
    monkeypatch.setenv("TRACEKIT_ARCHIVE", str(tmp_path / "archive"))
    with tracekit.session("支援", id="é😀", input="Où?"):
        assert Store().open_ids() == ["é😀"]
    Store().compact()
    assert Store().sql("SELECT session_id, name FROM sessions").to_pylist() == [
        {"session_id": "é😀", "name": "支援"}
    ]
