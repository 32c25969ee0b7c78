"""Turns an instant or a delay into SQL for a due time, rounded up to what the database stores.

Values are bound as text, because libraries convert a datetime by the session's or the process's time zone.
"""

from datetime import datetime, timedelta, timezone

from outferry._adapter import Dialect, Parameters
from outferry._errors import InvalidEvent

_UTC = timezone.utc  # noqa: UP017 - Python 3.10 has no datetime.UTC
_EPOCH = datetime(1970, 1, 1, tzinfo=_UTC)
# The last instant that all three databases can store.
_LATEST = datetime(9999, 12, 31, 23, 59, 59, 999_000, _UTC)
_MAX_DELAY = timedelta(days=36_525)
_MICROSECOND = timedelta(microseconds=1)
_MILLISECOND = timedelta(milliseconds=1)


def _rounded_up(span: timedelta, unit: timedelta) -> int:
    return -(-span // unit)


def _at(dialect: Dialect, at: object) -> tuple[str, Parameters]:
    if not isinstance(at, datetime):
        raise InvalidEvent(f"`at` must be a datetime, not {type(at).__name__}")
    if at.tzinfo is None or at.utcoffset() is None:
        raise InvalidEvent("`at` has no time zone; give it one, as datetime.now(timezone.utc) does")
    if not timedelta() <= at - _EPOCH <= _LATEST - _EPOCH:
        raise InvalidEvent("the due time must be in the years 1970 to 9999")
    unit = _MILLISECOND if dialect == "sqlite" else _MICROSECOND
    utc = (_EPOCH + _rounded_up(at - _EPOCH, unit) * unit).replace(tzinfo=None)
    if dialect == "postgresql":
        return "CAST(CAST(? AS text) AS timestamptz)", [utc.isoformat() + "Z"]
    if dialect == "mysql":
        return "?", [utc.isoformat(" ")]
    return "?", [utc.isoformat(timespec="milliseconds") + "Z"]


def _after(dialect: Dialect, after: object) -> tuple[str, Parameters]:
    if not isinstance(after, timedelta):
        raise InvalidEvent(f"`after` must be a timedelta, not {type(after).__name__}")
    if after > _MAX_DELAY:
        raise InvalidEvent("the delay must be at most 100 years")
    delay = max(after, timedelta())
    microseconds = str(_rounded_up(delay, _MICROSECOND))
    if dialect == "postgresql":
        # now() is the start of the transaction, which would shorten the delay.
        return "clock_timestamp() + CAST(CAST(? AS text) AS bigint) * interval '1 microsecond'", [
            microseconds
        ]
    if dialect == "mysql":
        return "UTC_TIMESTAMP(6) + INTERVAL CAST(? AS SIGNED) MICROSECOND", [microseconds]
    # SQLite's clock drops the fraction of a millisecond, so one more makes up for it.
    seconds = (_rounded_up(delay, _MILLISECOND) + 1) / 1000
    # The format is a parameter because adapters are promised statements without a percent sign.
    return "strftime(?, 'now', ?)", ["%Y-%m-%dT%H:%M:%fZ", f"+{seconds:.3f} seconds"]


def expression(dialect: Dialect, at: object, after: object) -> tuple[str, Parameters]:
    if (at is None) == (after is None):
        raise InvalidEvent("give either `at`, a datetime with a time zone, or `after`, a timedelta")
    return _at(dialect, at) if after is None else _after(dialect, after)
