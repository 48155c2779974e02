"""Each way of changing a store is caught, in the journal and in Parquet alike."""

import hashlib
import random
import shutil
import sqlite3
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.store.samples import imported, journal_file, problems, sealed_files, session, write
from tracekit.errors import StoreError
from tracekit.store.archive.parquet import SCHEMA, to_parquet
from tracekit.store.audit import checkpoint, erasing
from tracekit.store.audit.verifying import verify
from tracekit.store.chain import session_key
from tracekit.store.changes import changing

CHANGES = {
    "edit": (lambda events, allow: [*events[:5], allow(events[5]), *events[6:]], "b:5"),
    "insertion": (lambda events, _: [*events[:5], events[4], *events[5:]], "b:5"),
    "addition": (lambda events, _: [*events, events[7]], "b:"),
    "removal": (lambda events, _: events[:5] + events[6:], "b:5"),
    "reordering": (lambda events, _: [*events[:4], events[5], events[4], *events[6:]], "b:4"),
    "cut-off end": (lambda events, _: events[:6], "b:6"),
    "deleted session": (lambda events, _: [], "b:0"),
}


def fill(store, sealed, text="hello"):
    for name in "abc":
        write(store, session(name, text), sync=False)
    if sealed:
        store.compact()


def change_rows(store, change):
    [path] = sealed_files(store)
    rows = pq.ParquetFile(path).read().to_pylist()
    rows[8:16] = change(rows[8:16])
    pq.write_table(pa.Table.from_pylist(rows, SCHEMA), path, row_group_size=5)


@pytest.mark.parametrize("sealed", [False, True], ids=["journal", "parquet"])
@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_caught_at_its_first_event_and_spares_the_neighbours(store, name, sealed):
    fill(store, sealed)
    pinned, (change, first_bad) = checkpoint.take(store), CHANGES[name]
    assert not problems(store, pinned)
    if sealed:
        change_rows(store, lambda rows: change(rows, lambda row: row | {"outcome": "allow"}))
    else:
        path = journal_file(store, "b")
        header, *lines = path.read_bytes().splitlines(keepends=True)
        lines = change(lines, lambda line: line.replace(b'"deny"', b'"allow"'))
        path.write_bytes(header + b"".join(lines)) if lines else path.unlink()
    found = problems(store, pinned)
    assert found[0].event_id.startswith(first_bad)
    assert {problem.session_id for problem in found} == {"b"}
    assert len(store.load("a").records) == len(store.load("c").records) == 8


@pytest.mark.parametrize("sealed", [False, True], ids=["journal", "parquet"])
@pytest.mark.parametrize("how", ["rollback", "rewrite", "deletion"])
def test_what_only_a_checkpoint_can_show_is_caught(store, how, sealed, tmp_path):
    write(store, session("first")), store.compact()
    shutil.copytree(store.path, tmp_path / "earlier")
    fill(store, sealed)
    pinned = checkpoint.take(store)
    shutil.rmtree(store.path)
    if how != "deletion":
        shutil.copytree(tmp_path / "earlier", store.path)
        if how == "rewrite":
            fill(store, sealed, "forged")
        assert not problems(store)
    assert problems(store, pinned)


def other_value(field, value):
    if field.name == "time":
        return value.replace(year=2001)
    return {"string": '{"x":1}', "binary": bytes(32)}.get(str(field.type), 77)


@pytest.mark.parametrize("field", list(SCHEMA), ids=SCHEMA.names)
@pytest.mark.parametrize("row", [0, 3])
def test_every_column_is_covered_even_if_the_ledger_vouches_for_the_file(store, field, row):
    store.add([imported("a")])
    pinned = checkpoint.take(store)
    rows = pq.ParquetFile(sealed_files(store)[0]).read().to_pylist()
    rows[row][field.name] = other_value(field, rows[row][field.name])
    with changing(store) as changes:
        with store.ledger.catalog() as catalog:
            old = catalog.files()
        changes.commit("merge", files=[changes.rewrite(old, [pa.Table.from_pylist(rows, SCHEMA)])])
    assert problems(store, pinned)[0].event_id == f"a:{row}"


def forge_merge(store, data, *also_replaced):
    """Put other bytes in the place of the one sealed file, by an entry that is well chained."""
    with changing(store) as changes:
        with store.ledger.catalog() as catalog:
            [old] = catalog.files()
        store.archive.put("day/new.parquet", data), store.archive.delete(old.path)
        file = {"path": "day/new.parquet", "rows": old.rows, "size": len(data)}
        file |= {"sha256": hashlib.sha256(data).hexdigest()}
        changes.commit("merge", files=[file | {"replaces": [[old.path, 8], *also_replaced]}])


def test_a_session_that_a_later_entry_leaves_in_no_file_is_caught(store):
    store.add([imported("a")])
    pinned = checkpoint.take(store)
    forge_merge(store, b"", ["day/new.parquet", 0])
    store.archive.delete("day/new.parquet")
    assert [problem.event_id for problem in problems(store, pinned)] == ["a:0"]


@pytest.mark.parametrize(
    ("true", "false", "column"),
    [(b"decision", b"decisioo", "kind"), (b"\x1c\x15\x0c", b"\x1c\x15\x0d", "session_id")],
    ids=["least value", "type"],
)
def test_statistics_that_make_queries_skip_rows_are_caught(store, true, false, column):
    store.add([imported("a")])
    pinned, data = checkpoint.take(store), sealed_files(store)[0].read_bytes()
    footer = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    forge_merge(store, data[:footer] + data[footer:].replace(true, false))
    [problem] = problems(store, pinned)
    assert "statistics" in problem.message and column in problem.message


def test_a_summary_that_readers_take_in_two_ways_is_caught(store):
    store.add([imported("a")])
    pinned, rows = checkpoint.take(store), pq.read_table(sealed_files(store)[0]).to_pylist()
    rows[0]["summary"] = '{"denials":0,' + rows[0]["summary"][1:]
    forge_merge(store, to_parquet([pa.Table.from_pylist(rows, SCHEMA)]))
    assert [problem.event_id for problem in problems(store, pinned)] == ["a:0"]


def test_an_erasure_that_the_ledger_lacks_is_caught(store):
    fill(store, sealed=True)

    def erase(rows):
        salt = rows[0]["secret"][:16]
        for row in rows:
            salted = salt + row["seq"].to_bytes(8) + row["payload"].encode()
            row |= {"digest": hashlib.blake2b(salted, digest_size=32).digest()}
            row |= {"payload": None, "secret": None}
        return rows

    change_rows(store, erase)
    assert "erased in the archive or in the ledger, but not in both" in problems(store)[0].message


def test_a_changed_event_is_not_served_without_a_word(store):
    fill(store, sealed=True)
    change_rows(store, lambda rows: [row | {"outcome": "allow"} for row in rows])
    with pytest.raises(StoreError, match="Event b:0 does not match its hash"):
        store.load("b")
    store.sql("FROM decisions")
    assert "was changed after sealing" in store.damage[0]


def test_an_edited_index_is_caught(store):
    fill(store, sealed=True)
    with closing(sqlite3.connect(store.path / "index.sqlite")) as index, index:
        index.execute("DELETE FROM segments WHERE session_id = ?", [b"b"])
    assert [p.message for p in problems(store)] == ["The index does not agree with the ledger."]


@pytest.mark.parametrize("entry", [-1, 0, 99])
def test_a_row_added_to_the_index_to_hide_an_open_session_is_caught(store, entry):
    store.add([imported("a")]), write(store, session("b"))
    with closing(sqlite3.connect(store.path / "index.sqlite")) as index, index:
        insert = "INSERT INTO segments VALUES (?, 0, 99, x'', x'', 'none', 0, 0, ?, 0, ?)"
        index.execute(insert, [b"b", entry, session_key("b")])
    assert [p.message for p in problems(store)] == ["The index does not agree with the ledger."]


def test_a_checkpoint_anchors_nothing_behind_an_edited_entry(store):
    store.add([imported("a")]), erasing.set_hold(store, ["a"], held=True, reason="case 1")
    store.add([imported("b")])
    pinned, ledger = checkpoint.take(store), store.path / "ledger.log"
    ledger.write_bytes(ledger.read_bytes().replace(b"case 1", b"case 2"))
    found = verify(store, [pinned])
    assert found.problems and (found.events, found.anchored_events) == (16, 0)


def test_any_flipped_byte_of_the_trail_is_caught(store):
    fill(store, sealed=True), write(store, session("open"))
    pinned, chance = checkpoint.take(store), random.Random(1)
    for path in (journal_file(store, "open"), store.path / "ledger.log", *sealed_files(store)):
        sound = path.read_bytes()
        for offset in [0, len(sound) - 1, *chance.sample(range(len(sound)), 25)]:
            path.write_bytes(sound[:offset] + bytes([sound[offset] ^ 1]) + sound[offset + 1 :])
            assert problems(store, pinned), (path, offset)
        path.write_bytes(sound)


@pytest.mark.parametrize("seed", range(3))
def test_an_untouched_store_verifies_after_any_mix_of_work(store, seed):
    chance, lengths, pinned = random.Random(seed), dict.fromkeys("abcd", 0), []
    store.add([imported("old")])
    for _ in range(30):
        name = chance.choice(list(lengths))
        job = chance.choice(["write", "write", "write", "seal", "erase", "pin"])
        if job == "write" and (more := session(name)[lengths[name] :][: chance.randint(1, 3)]):
            lengths[name] += len(write(store, more, sync=False))
        elif job == "seal":
            store.compact()
        elif job == "erase":
            erasing.erase(store, [name])
        elif job == "pin":
            pinned.append(checkpoint.take(store))
    found = verify(store, pinned)
    assert (found.problems, found.events) == ([], 8 + sum(lengths.values()))


def test_it_says_what_is_anchored_unfinished_and_erased(store):
    store.add([imported("a"), imported("b")]), erasing.erase(store, ["a"])
    write(store, session("c")[:3])
    pinned = checkpoint.take(store)
    write(store, session("c")[3:5]), store.compact(), erasing.erase(store, ["b"])
    found = verify(store, [pinned])
    assert (found.sessions, found.events, found.anchored_events) == (3, 21, 19)
    assert (found.unfinished, sorted(found.erased)) == (["c"], ["a", "b"])
    assert found.erased_since_checkpoint == ["b"]
    assert verify(store).anchored_events == 0


def test_a_store_from_elsewhere_cannot_name_a_file_outside_its_archive(store, tmp_path):
    store.add([imported("a")])
    outside = shutil.copy(sealed_files(store)[0], tmp_path / "mine.parquet")
    (store.path / "pending").write_text(f"../../mine.parquet\n{outside}")
    with changing(store) as changes:
        changes.commit("seal", files=[{"path": str(outside), "rows": 8, "size": 1, "sha256": ""}])
    assert outside.exists()
    assert store.sql("FROM events").num_rows == 8
    assert problems(store)
