import subprocess
import sys

BUSY = """
import time
from tracekit.adversarial.batches.workers import in_parallel

def work(batch):
    print("working", flush=True)
    time.sleep(60)

list(in_parallel(work, [1, 2], workers=2))
"""


def test_workers_end_when_their_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", BUSY], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        parent.stdout.readline()
        parent.kill()

        # The output ends only once no worker holds it open.
        assert parent.communicate(timeout=30)[0] == b""
