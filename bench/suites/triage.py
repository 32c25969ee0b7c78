"""Looking at a million parked events."""

import json

from bench.measure import KEY, PAYLOAD, Bench, measure


def run(bench: Bench) -> None:
    outbox = bench.postgres().new_outbox().init()
    outbox.run_once("stdout:")
    count = bench.size(1_000_000)
    outbox.sql(f"""
        INSERT INTO outferry.parked (pipeline, shard, ordinal, lane, state, attempts, last_error, next_try_us,
          parked_us, resend, seq, row_id, bytes, oversize, id, topic, event_key, type, content_type,
          created_us, headers, payload)
        SELECT 'default', 0, n, n, 'dead', 1, 'HTTP 422: no order ' || md5(n::text), 0, n, 0, n, '', 268, 0,
          md5(n::text), 'orders', {KEY}, 'type-' || n % 20, 'application/json', n, '',
          convert_to({PAYLOAD}, 'UTF8')
        FROM generate_series(1, {count}) AS n""")
    outbox.server.sql("VACUUM ANALYZE", outbox.database)
    peaks: list[float] = []

    def seconds(*arguments: str) -> float:
        usage = measure("outferry", "dead", *arguments, "--db", outbox.url, "--json")
        if arguments == ("summary",) and json.loads(usage.stdout)["total"] != count:
            raise RuntimeError(f"the summary does not count {count} events")
        peaks.append(usage.peak_megabytes)
        return usage.seconds

    pages = {
        "the first page": lambda: seconds("list"),
        "a page of one type": lambda: seconds("list", "--type", "type-7"),
        "a page of an error that no event has": lambda: seconds("list", "--error", "absent"),
    }
    times = bench.medians(pages | {"summary": lambda: seconds("summary")}, "s")
    bench.report("the slowest page, s", max(times[name] for name in pages), at_most=1)
    bench.report("summary, s", times["summary"], at_most=5)
    bench.report("peak memory, MB, worst run", max(peaks), at_most=64)
