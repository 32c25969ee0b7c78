"""Ports, waiting, and the base class of every server."""

import collections
import contextlib
import itertools
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / "build"
TOOLS = BUILD / "tools"

# Below the ports that Linux gives to outgoing connections, which could take one before its server binds it.
PORTS = range(10_000, 32_768)
_candidates = itertools.cycle(random.SystemRandom().sample(PORTS, len(PORTS)))
_claims = collections.deque()
MOST_CLAIMS = 200


def free_port():
    """An abstract socket named after the port keeps other test processes from choosing it too."""
    for port in itertools.islice(_candidates, len(PORTS)):
        with contextlib.suppress(OSError), socket.socket() as probe, socket.socket(socket.AF_UNIX) as claim:
            claim.bind(f"\0outferry-test-port-{port}")
            probe.bind(("127.0.0.1", port))
            _claims.append(claim.dup())
            if len(_claims) > MOST_CLAIMS:
                _claims.popleft().close()
            return port
    raise AssertionError("no loopback port is free")


def wait_until(condition, what, timeout=30, interval=0.02):
    """Returns the first true value of `condition()`. `what` may be a function, called on failure."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        if waited > timeout:
            raise AssertionError(f"waited {timeout} s for {what() if callable(what) else what}")
        # A long wait looks less often, because many conditions start a program or open a connection.
        time.sleep(min(max(interval, waited / 6), interval * 10))
    return value


def program(name, *folders):
    """Finds a program, first in OUTFERRY_TEST_PATH. A missing one fails the suite."""
    places = [os.environ.get("OUTFERRY_TEST_PATH"), *map(str, folders), os.environ["PATH"], "/usr/sbin"]
    found = shutil.which(name, path=os.pathsep.join(filter(None, places)))
    assert found, f"{name} is not installed; `make test` installs it"
    return found


class Loopback:
    """Where a server runs, unless it is given a host of a private network."""

    address = "127.0.0.1"
    entered = contextlib.nullcontext


LOOPBACK = Loopback()


class Server:
    """A server on a free loopback port with its files in a temporary folder. Use it in a `with`."""

    # Servers that refuse to run as root set this.
    unprivileged = False
    stop_signal = signal.SIGTERM

    def __init__(self, host=LOOPBACK):
        self.host, self.port = host, free_port()
        prefix = f"outferry-{type(self).__name__.lower()}-"
        self.folder = Path(tempfile.mkdtemp(prefix=prefix, dir=os.environ.get("TEST_SERVER_FILES") or None))
        self.process = None
        self.identity = {}
        if self.unprivileged and os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self.identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self.own(self.folder)

    @property
    def address(self):
        return f"{self.host.address}:{self.port}"

    def prepare(self):
        """Writes the files that the first start needs."""

    def command(self):
        raise NotImplementedError

    def environment(self):
        return {}

    def is_ready(self):
        with contextlib.suppress(OSError), socket.create_connection((self.host.address, self.port), 1):
            return True
        return False

    def own(self, path):
        if self.identity:
            os.chown(path, self.identity["user"], self.identity["group"])

    def write(self, name, content):
        """Writes a file that only the server's user can read."""
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(0o600)
        self.own(path)
        return path

    def run(self, *command):
        """Runs one of the server's tools as the server's user."""
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=os.environ | self.environment(),
            capture_output=True,
            text=True,
            **self.identity,
        )
        assert done.returncode == 0, f"{command[0]} failed:\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def log(self):
        return (self.folder / "server.log").read_text(errors="replace")

    def start(self):
        with open(self.folder / "server.log", "ab") as log, self.host.entered():
            self.process = subprocess.Popen(
                list(map(str, self.command())),
                cwd=self.folder,
                env=os.environ | self.environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.identity,
            )

        def ready():
            assert self.process.poll() is None, f"{type(self).__name__} exited:\n{self.log()[-3000:]}"
            return self.is_ready()

        wait_until(ready, lambda: f"{type(self).__name__} to start:\n{self.log()[-3000:]}", 120, 0.05)

    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def stop(self):
        """Shuts the server down in order."""
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)

    def signal(self, number):
        os.killpg(self.process.pid, number)

    def kill(self):
        """Ends the server as a crash would."""
        if self.is_running():
            self.signal(signal.SIGKILL)
            self.process.wait()

    def __enter__(self):
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


class JavaServer(Server):
    """Tests want a JVM that starts quickly. Benchmarks ask for a `tuned` one, which runs quickly."""

    def __init__(self, tuned=False):
        super().__init__()
        quick = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
        self.java = (program("java"), "-XX:-UsePerfData", *(("-Xms3g", "-Xmx3g") if tuned else quick))
