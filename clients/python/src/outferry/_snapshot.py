"""Lets a statement on MariaDB wait for a racing transaction, and then see what that one committed."""

import re

from outferry._adapter import Dialect, Steps


def _has_snapshot_isolation(server: str) -> bool:
    """Whether a server of this version has innodb_snapshot_isolation, which came to three series at once."""
    if "MariaDB" not in server:
        return False
    release = tuple(map(int, re.findall("[0-9]+", server)[:3]))
    return (10, 6, 18) <= release < (10, 7) or (10, 11, 8) <= release < (11,) or release >= (11, 4, 2)


def latest_rows_prefix(dialect: Dialect) -> Steps[str]:
    """What to put before a statement so that it sees rows committed since the transaction's snapshot.

    Under innodb_snapshot_isolation, MariaDB would instead roll the transaction back with error 1020.
    """
    if dialect == "mysql" and _has_snapshot_isolation(str((yield "SELECT version()", []).rows[0][0])):
        return "SET STATEMENT innodb_snapshot_isolation = OFF FOR "
    return ""
