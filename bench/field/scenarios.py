"""The settings in which the contenders are compared."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

KEYS = 10_000
# Multiplying by this scatters consecutive numbers evenly over 32 bits.
GOLDEN = 2_654_435_761


def zipf_rank(n: int) -> int:
    """Rank r has a share of about 1 / (9.2 r), so the first key has 7.5% of the events."""
    return int((KEYS + 1.0) ** (n * GOLDEN % 2**32 / 2**32))


@dataclass(frozen=True)
class Scenario:
    title: str
    is_far: bool = True  # whether the database and the broker are each a round trip of 2 ms from the relay
    has_live_load: bool = False
    # The number of event n's key, in Python and in SQL.
    key: Callable[[int], int] = lambda n: n % KEYS
    key_number_sql: str = f"n % {KEYS}"
    payload_bytes: int = 268

    @property
    def key_sql(self) -> str:
        return f"('key-' || {self.key_number_sql})"

    @cached_property
    def _filler(self) -> bytes:
        """Random, since PostgreSQL compresses a large value."""
        return random.Random(1).randbytes(self.payload_bytes // 2).hex().encode()

    @property
    def payload_sql(self) -> str:
        """JSON for event number `n`, spaced as jsonb would print it."""
        start = """'{"n": ' || n || ', "note": "'"""
        return f"""(rpad({start}, {self.payload_bytes - 2}, '{self._filler.decode()}') || '"}}')"""

    def compact_payload(self, n: int) -> bytes:
        """The same without its three spaces."""
        return (b'{"n":%d,"note":"%b' % (n, self._filler))[: self.payload_bytes - 5] + b'"}'


SCENARIOS = {
    "loopback": Scenario("Loopback", is_far=False, has_live_load=True),
    "network": Scenario("2 ms away", has_live_load=True),
    "zipf": Scenario(
        "2 ms away, Zipf keys",
        key=zipf_rank,
        key_number_sql=f"floor(power({KEYS + 1}, (n::bigint * {GOLDEN} % {2**32})::float8 / {2**32}))::int",
    ),
    "one-key": Scenario("2 ms away, one key", key=lambda _: 0, key_number_sql="0"),
    "large": Scenario("2 ms away, 10 kB events", payload_bytes=10_000),
}
