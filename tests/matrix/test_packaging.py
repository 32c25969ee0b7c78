"""The systemd unit, the Kubernetes config, and completion in zsh and fish. See scripts/matrix/deploy.sh."""

import contextlib
import functools
import os
import pty
import re
import select
import subprocess
import textwrap
from pathlib import Path

import pytest

from harness.brokers import NAMES, broker_class
from harness.cdc import CdcOutbox
from harness.mysql import Mysql
from harness.outbox import numbered
from harness.postgres import Postgres
from harness.process import ROOT, free_port, wait_until
from harness.relay import OUTFERRY, outferry
from harness.snippets import run
from harness.sqlite import SqliteOutbox
from harness.tenants import write_config

UNIT = ROOT / "packaging/outferry.service"
COMPLETION = ROOT / "packaging/completion"


def unit_values(name):
    return " ".join(re.findall(rf"^{name}=(.*)", UNIT.read_text(), re.MULTILINE))


@functools.cache
def system_calls(name):
    if not name.startswith("@"):
        return {name}
    members = re.findall(r"^ +([@\w-]+)$", run("systemd-analyze", "syscall-filter", name), re.MULTILINE)
    return set().union(*map(system_calls, members))


def allowed_system_calls():
    allowed, denied = (
        set().union(*map(system_calls, names.split())) for names in unit_values("SystemCallFilter").split("~")
    )
    return allowed - denied


def test_systemd_accepts_the_unit_and_rates_it_as_hardened(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/usr/bin/outferry", OUTFERRY))
    verdict = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True, text=True)
    assert (verdict.returncode, verdict.stderr) == (0, "")
    run("systemd-analyze", "security", "--offline=true", "--threshold=15", unit)


def trace_a_relay(outbox, broker, folder):
    topic = broker.new_topic()
    outbox.publish(numbered(topic, 5))
    # Host names, so that the resolver runs too.
    db, to = (url.replace("127.0.0.1", "localhost") for url in (outbox.url, broker.url()))
    relay = [OUTFERRY, "run", "--once", "--db", db, "--to", to, *outbox.run_arguments]
    relay += ["--listen", free_port(), "--retention", "1s", "--archive", folder / "archive"]
    run("strace", "--follow-forks", "--output", folder / "trace", *relay)
    assert broker.count(topic) == 5
    return (folder / "trace").read_text(errors="replace")


def test_the_units_filters_allow_what_every_adapter_uses(tmp_path):
    with contextlib.ExitStack() as stack:
        postgres, mysql = stack.enter_context(Postgres()), stack.enter_context(Mysql())
        outboxes = [
            SqliteOutbox(tmp_path / "app.db").init(),
            postgres.new_outbox().init(),
            stack.enter_context(CdcOutbox.on(postgres)).started(),
            mysql.new_outbox().init(),
        ]
        traces = []
        for number, name in enumerate(NAMES):
            outbox = outboxes[number % len(outboxes)]
            with broker_class(name)() as broker:
                traces.append(trace_a_relay(outbox, broker, tmp_path))
    trace = "".join(traces)

    used = set(re.findall(r"^\d+ +(\w+)\(", trace, re.MULTILINE))
    if os.geteuid() == 0:
        used.discard("fchown")  # SQLite calls it only as root
    assert "connect" in used and used - allowed_system_calls() == set()
    families = set(re.findall(r" socket(?:pair)?\((\w+)", trace))
    assert "AF_INET" in families and families <= set(unit_values("RestrictAddressFamilies").split())
    # MemoryDenyWriteExecute.
    assert re.findall(r"mmap\(.*PROT_WRITE\|PROT_EXEC.*|mprotect\(.*PROT_EXEC.*", trace) == []


def test_the_config_in_the_kubernetes_manifest_is_valid(tmp_path):
    manifest = (ROOT / "deploy/kubernetes.yaml").read_text()
    config = tmp_path / "outferry.toml"
    config.write_text(textwrap.dedent(re.search(r"outferry.toml: \|\n(.*?)^---", manifest, re.S | re.M)[1]))
    local = ("--db", SqliteOutbox(tmp_path / "app.db").init().url, "--to", "stdout:")
    outferry("check", "--config", config, *local, env={"DB_PASSWORD": "unused"})


COMPLETIONS = pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("rep", "replay"),
        ("dead dis", "dead discard"),
        ("run --db sqlite:a.db --max-at", "run --db sqlite:a.db --max-attempts"),
        ("run --ordering p", "run --ordering pipelined"),
        ("run --mode=c", "run --mode=cdc"),
        ("run --config outferry.to", "run --config outferry.toml"),
    ],
)


@COMPLETIONS
def test_fish_completes(typed, completed):
    script = "source $argv[1]; complete --do-complete $argv[2]"
    command = ("fish", "--no-config", "-c", script, COMPLETION / "outferry.fish", f"outferry {typed}")
    [offer] = run(*command, cwd=ROOT / "packaging").splitlines()
    assert offer.split("\t")[0] == completed.split()[-1]


@COMPLETIONS
def test_zsh_completes(typed, completed):
    terminal, shell_side = pty.openpty()
    shell = subprocess.Popen(
        ["zsh", "--no-rcs", "--interactive"],
        cwd=ROOT / "packaging",
        env={"PATH": f"{Path(OUTFERRY).parent}:{os.environ['PATH']}", "TERM": "dumb"},
        stdin=shell_side,
        stdout=shell_side,
        stderr=shell_side,
        start_new_session=True,
    )
    screen = bytearray()

    def shows(text):
        while select.select([terminal], [], [], 0)[0]:
            screen.extend(os.read(terminal, 4096))
        return text.encode() in screen

    try:
        setup = f"bindkey -e; fpath+=({COMPLETION}); autoload compinit; compinit -uD; PS1=ready$((6*7))\n"
        os.write(terminal, setup.encode())
        wait_until(lambda: shows("ready42"), lambda: screen)
        # Tab, and then Ctrl-A to turn the line into an echo.
        os.write(terminal, f"outferry {typed}\t\x01echo $((6*7)) \n".encode())
        wait_until(lambda: shows(f"42 outferry {completed}\r\n"), lambda: screen)
    finally:
        shell.kill()
        shell.wait()
        os.close(terminal)
        os.close(shell_side)


# A user's service manager, in a control group and with a /run of its own.
MANAGER = """
    echo $$ > "$1/cgroup.procs"
    exec unshare --mount --cgroup sh -ec '
        mount -t tmpfs none /run; mkdir -p /run/systemd/system
        mount -t tmpfs none /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup
        exec /lib/systemd/systemd --user'
"""


@contextlib.contextmanager
def service_manager(home):
    """Needs root. Yields a function that runs systemctl."""
    group = (
        Path(run("findmnt", "-n", "-f", "-o", "TARGET", "-t", "cgroup2").strip()) / f"outferry-{os.getpid()}"
    )
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "XDG_RUNTIME_DIR": str(home)}
    group.mkdir()
    with subprocess.Popen(["sh", "-ec", MANAGER, "sh", group], env=environment) as manager:
        try:
            wait_until((home / "systemd/private").exists, "the service manager")
            yield lambda *words: subprocess.check_output(["systemctl", "--user", *words], env=environment)
        finally:
            manager.terminate()
            manager.wait()
            for folder, _, _ in os.walk(group, topdown=False):
                os.rmdir(folder)


def test_systemctl_reload_starts_a_new_pipeline_in_the_same_process(tmp_path):
    outbox, config = SqliteOutbox(tmp_path / "app.db").init(), tmp_path / "outferry.toml"
    blocks = [{"name": name, "db": outbox.url, "to": f"file:{tmp_path}/{name}"} for name in ("old", "new")]
    # A user's manager cannot apply the unit's sandbox.
    lines = re.findall(r"^(?:Type|Exec\w+|Restart\w*)=.*", UNIT.read_text(), re.MULTILINE)
    unit = "\n".join(["[Service]", *lines]).replace("/etc/outferry", str(tmp_path))
    (units := tmp_path / ".config/systemd/user").mkdir(parents=True)
    (units / UNIT.name).write_text(unit.replace("/usr/bin/outferry", OUTFERRY))
    write_config(config, blocks[0])
    with service_manager(tmp_path) as systemctl:
        systemctl("start", "outferry")
        leader = wait_until(lambda: outbox.status("old").get("leader"), "the first pipeline")
        write_config(config, *blocks)
        systemctl("reload", "outferry")
        assert wait_until(lambda: outbox.status("new").get("leader"), "the second pipeline") == leader
        systemctl("stop", "outferry")
