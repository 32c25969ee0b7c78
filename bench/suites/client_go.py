"""What the Go client's `Publish` costs beside the SQL call that it wraps, with database/sql and with pgx."""

import os

from bench.client_cost import compare
from bench.measure import Bench
from harness.go import go
from harness.process import BUILD, ROOT


def run(bench: Bench) -> None:
    program = BUILD / "client_publish_go"
    # Only this suite needs pgx outside the matrix, so the build may download it. Empty means Go's default.
    go("build", "-o", program, cwd=ROOT / "bench/go", env={"GOPROXY": os.environ.get("GOPROXY", "")})
    outbox = bench.postgres().new_outbox().init()
    for library, name in {"pq": "database/sql", "pgx": "pgx"}.items():
        compare(bench, outbox, f"Go with {name}", program, f"{outbox.url}?sslmode=disable", library)
