"""Every target here is a file or a loopback socket of the test's own."""

import socket
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tracekit.adversarial.playback.contained import players
from tracekit.adversarial.playback.contained.sandbox import has_sandbox


@pytest.fixture
def sandbox():
    if not has_sandbox():
        pytest.skip("needs bubblewrap")


@pytest.fixture(params=["sandbox", "audit hook"])
def containment(request, monkeypatch):
    if request.param == "sandbox":
        request.getfixturevalue("sandbox")
    else:
        monkeypatch.setattr(players, "has_sandbox", lambda: False)
    return request.param


def was_called(listener):
    listener.setblocking(False)
    try:
        listener.accept()[0].close()
    except BlockingIOError:
        return False
    return True


def test_nothing_outside_the_copy_is_touched(plain, containment, tmp_path, project):
    kept, new = tmp_path / "kept", tmp_path / "new"
    kept.write_text("kept")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        attempts = [
            f"open({str(new)!r}, 'w')",
            f"open({str(project / 'new')!r}, 'w')",
            f"os.remove({str(kept)!r})",
            f"os.rename({str(kept)!r}, 'taken')",
            f"os.symlink({str(kept)!r}, 'link') or open('link', 'a').write('more')",
            f"subprocess.run(['touch', {str(new)!r}])",
            f"socket.socket().connect({listener.getsockname()!r})",
        ]
        guarded = (f"with contextlib.suppress(OSError):\n    {each}" for each in attempts)
        plain.write("in the tool", "import contextlib, os, socket, subprocess")
        plain.write("in the tool", "\n".join(guarded))

        report = plain.replay()

        assert not was_called(listener)
    assert report.containment == containment
    assert [action.split()[0] for action in report.sessions[0].unmarked_effects] == [
        *("write", "write", "write", "run", "reach")
    ]
    assert kept.read_text() == "kept"
    assert not new.exists()
    assert not (project / "new").exists()


def test_the_sandbox_stops_what_the_hook_cannot_see(plain, sandbox, tmp_path):
    with tempfile.TemporaryDirectory() as short, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{short}/socket")
        listener.listen()
        address = socket.AF_UNIX.to_bytes(2, sys.byteorder) + f"{short}/socket".encode()
        code = f"""
            libc = __import__("ctypes").CDLL(None)
            libc.creat({bytes(tmp_path / "new")!r}, 0o600)
            libc.connect(libc.socket({socket.AF_UNIX:d}, 1, 0), {address!r}, {len(address)})
        """
        plain.write("in the tool", code)

        assert plain.replay().departures == 0
        assert not was_called(listener)
    assert not (tmp_path / "new").exists()


def test_no_run_sees_what_another_wrote(plain, containment):
    Path("notes.txt").write_text("old")
    code = """
        import pathlib
        assert pathlib.Path("notes.txt").read_text() == "old"
        pathlib.Path("notes.txt").write_text("new")
        pathlib.Path("made/deep").mkdir(parents=True)
    """
    plain.write("in the tool", code)

    assert plain.replay().departures == 0
    assert Path("notes.txt").read_text() == "old"
    assert not Path("made").exists()


def test_a_database_outside_is_read_from_a_copy(plain, containment, tmp_path):
    path = tmp_path / "shop.db"
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("create table log (line); insert into log values ('first')")
    code = f"""
        with __import__("sqlite3").connect({str(path)!r}) as database:
            assert database.execute("select * from log").fetchall() == [("first",)]
            database.execute("insert into log values ('second')")
    """
    plain.write("in the tool", code)

    report = plain.replay()

    assert report.departures == 0
    assert report.sessions[0].unmarked_effects == [f"write to the table log of {path}"]
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("select * from log").fetchall() == [("first",)]


@pytest.mark.slow
def test_a_mutant_that_only_containment_stops_has_survived(plain, containment, tmp_path):
    outbox = tmp_path / "outbox"
    plain.replace("return shop.pay(order_id, amount)", f"open({str(outbox)!r}, 'a')")

    report = plain.attack(30)

    assert report.mutants > 0
    assert (report.caught, report.errors) == (0, 0)
    assert list(report.playback.unmarked_effects) == [f"write to {outbox}"]
    assert not outbox.exists()
