"""A config file with tenants, and what a relay's process holds."""

import json
from pathlib import Path

from harness.admin import WITH_TOKEN, ListeningRelay


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {toml(inner)}" for name, inner in value.items()) + "}"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)


def write_config(path, *blocks, **top):
    def lines(settings):
        return "".join(f"{name} = {toml(value)}\n" for name, value in settings.items())

    path.write_text(lines(top) + "".join(f"[[pipeline]]\n{lines(block)}" for block in blocks))
    return path


def serving(config, *arguments):
    return ListeningRelay("--config", config, "--sample-interval", "50ms", *arguments, env=WITH_TOKEN)


def pipelines_of(relay):
    return {entry["name"]: entry for entry in relay.get("pipelines")["pipelines"]}


def wait_until_idle(relay, count, timeout=60):
    """Waits until the relay has this many pipelines, and leads them all with no term under way."""

    def is_idle():
        entries = pipelines_of(relay).values()
        return len(entries) == count and all(entry["idle"] and entry["leading"] for entry in entries)

    relay.wait_for(is_idle, f"{count} idle pipelines", timeout)


def process_status(relay, field):
    lines = Path(f"/proc/{relay.process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field))


def relay_connections(server, databases):
    """The number of client connections to each of these databases that has any."""
    rows = server.sql(
        "SELECT datname, count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' GROUP BY 1"
    )
    return {name: count for name, count in rows if name in databases}
