"""A real PostgreSQL and a real S3 server on loopback.

`postgres_url` is a new database and `bucket_url` a new prefix. Put them in TRACEKIT_JOURNAL and
TRACEKIT_ARCHIVE. The address holds its dummy keys, so no client looks for any elsewhere.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

KEYS = {"access_key": "test", "secret_key": "test-test"}

# Set on import, so that a process which starts before the bucket does has it too.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


class Server:
    process = None
    crash_signal = signal.SIGKILL

    def launch(self, command, probe, **options):
        log = self.folder / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                command, stdout=output, stderr=output, cwd=self.folder, **options
            )
        deadline = time.monotonic() + 120
        while True:
            try:
                return probe()
            except Exception:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    self.crash()
                    pytest.fail(log.read_text()[-3000:])
                time.sleep(0.1)

    def crash(self):
        if self.process.poll() is None:
            self.process.send_signal(self.crash_signal)
        self.process.wait()

    def ensure_running(self):
        if self.process is None or self.process.poll() is not None:
            self.start()

    def remove(self):
        if self.process is not None:
            self.crash()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(Server):
    # An immediate shutdown: no checkpoint is made, so the next start recovers as from a crash.
    crash_signal = signal.SIGQUIT

    def __init__(self, programs):
        self.programs, (self.port,) = programs, free_ports(1)
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        # PostgreSQL refuses to run as root.
        self.account = {"user": "postgres"} if os.geteuid() == 0 else {}
        if self.account:
            shutil.chown(self.folder, "postgres")
        initdb = [programs / "initdb", "-D", "data", "-U", "postgres", "-A", "trust", "--no-sync"]
        subprocess.run(initdb, check=True, capture_output=True, cwd=self.folder, **self.account)

    @staticmethod
    def find():
        found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
        return next((Path(path).resolve().parent for path in found if path), None)

    def url(self, database="postgres", user="postgres"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def start(self):
        listen = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        command = [self.programs / "postgres", "-D", "data", *listen]
        self.launch(command, lambda: self.execute("SELECT 1"), **self.account)

    def execute(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        self.ensure_running()
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class Bucket(Server):
    def __init__(self, program):
        self.program = program
        self.folder = Path(tempfile.mkdtemp(prefix="seaweedfs-"))
        parts = ("s3", "master", "volume", "filer")
        names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        self.ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.endpoint = f"127.0.0.1:{self.ports['s3.port']}"
        keys = [{"accessKey": KEYS["access_key"], "secretKey": KEYS["secret_key"]}]
        user = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [user]}))

    def start(self):
        command = [
            *(self.program, "server", "-dir=.", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0"),
            *("-master.electionTimeout=1s", "-master.raftHashicorp", "-volume.preStopSeconds=0"),
            *(f"-{name}={port}" for name, port in self.ports.items()),
        ]
        self.launch(command, self._write_something)

    def new_prefix(self):
        self.ensure_running()
        query = f"endpoint_override={self.endpoint}&scheme=http&region=us-east-1"
        return f"s3://{':'.join(KEYS.values())}@traces/{uuid.uuid4().hex}?{query}"

    def _write_something(self):
        from pyarrow import fs

        files = fs.S3FileSystem(
            **KEYS,
            endpoint_override=self.endpoint,
            scheme="http",
            region="us-east-1",
            allow_bucket_creation=True,
        )
        files.create_dir("traces")
        with files.open_output_stream("traces/ready") as stream:
            stream.write(os.urandom(4096))


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("psycopg", reason="needs the postgres extra")
    if (programs := Postgres.find()) is None:
        pytest.skip("needs PostgreSQL's initdb")
    server = Postgres(programs)
    yield server
    server.remove()


@pytest.fixture(scope="session")
def bucket():
    if (program := os.environ.get("SEAWEEDFS") or shutil.which("weed")) is None:
        pytest.skip("needs SeaweedFS: put `weed` on PATH, or its path in SEAWEEDFS")
    server = Bucket(program)
    yield server
    server.remove()


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()


@pytest.fixture
def bucket_url(bucket):
    return bucket.new_prefix()
