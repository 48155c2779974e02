import json
import subprocess
import sys

from tests.store.samples import imported


def test_tail_refuses_an_unknown_id_unless_told_to_wait(store, cli):
    command = [sys.executable, "-m", "tracekit", "tail", "late", "--json", "--wait"]
    with subprocess.Popen([*command, "--store", store.path], stdout=subprocess.PIPE) as waiting:
        try:
            refused = cli("tail", "late", "--store", store.path, status=2, timeout=60)
            assert 'There is no session "late"' in refused.stderr
            store.add([imported("late")])
            assert json.loads(waiting.stdout.readline())["kind"] == "session_start"
        finally:
            waiting.kill()
