"""What the TypeScript client's `publish` costs beside the SQL call that it wraps, with pg."""

import shutil
import tempfile
from pathlib import Path

from bench.client_cost import compare
from bench.measure import Bench
from harness.clients import install_tarball
from harness.process import ROOT


def run(bench: Bench) -> None:
    project = install_tarball(Path(bench.enter_context(tempfile.TemporaryDirectory())))
    program = shutil.copy(ROOT / "bench/node/publish.js", project)
    outbox = bench.postgres().new_outbox().init()
    compare(bench, outbox, "TypeScript with pg", "node", program, outbox.url)
