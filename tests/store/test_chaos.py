import random
import time

import pytest

from tests.store.chaos import WRITERS, Chaos
from tracekit.store import Store


@pytest.mark.slow
def test_200_random_kills_lose_and_repeat_nothing(store, tmp_path):
    chance = random.Random(7)
    with Chaos(store, tmp_path) as chaos:
        for kill in range(200):
            if kill % 50 == 0:
                chaos.wait_for("written", "sealed", "read")
            time.sleep(chance.uniform(0, 0.04))
            chaos.kill(chance.choice([*range(WRITERS), "seal", "seal", "read"]))
    chaos.check()


def test_restarts_of_postgres_and_the_bucket_lose_and_repeat_nothing(
    postgres, postgres_url, bucket, bucket_url, tmp_path
):
    with Chaos(Store(journal=postgres_url, archive=bucket_url), tmp_path, outages=True) as chaos:
        for server in (postgres, bucket, postgres):
            chaos.wait_for("written", "sealed", "read")
            server.crash()
            if server is bucket:
                chaos.wait_for("written")
            server.start()
        chaos.wait_for("written", "sealed", "read")
    chaos.check()
