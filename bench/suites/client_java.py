"""What the Java client's `publish` costs beside the SQL call that it wraps, with JDBC."""

import tempfile
from pathlib import Path

from bench.client_cost import compare
from bench.measure import Bench
from harness.java import Classes, jdbc_url
from harness.process import ROOT, TOOLS


def run(bench: Bench) -> None:
    folder = Path(bench.enter_context(tempfile.TemporaryDirectory()))
    sources = [*(ROOT / "clients/java/core/src").rglob("*.java"), ROOT / "bench/java/Publish.java"]
    classes = Classes(folder, TOOLS / "java-jdbc/*").compile(*sources)
    outbox = bench.postgres().new_outbox().init()
    compare(bench, outbox, "Java with JDBC", "java", "-cp", classes.class_path, "Publish", jdbc_url(outbox))
