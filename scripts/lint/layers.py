"""Checks the layers under src/: a file includes only folders that its CMakeLists.txt uses, and only the
store names the store's tables."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

STORE = "store/sql"
STORE_TABLES = "pipelines|leases|parked|intents|repairs|replays|relays|set_aside|tables|pruning|sinks"
STORE_TABLE = re.compile(rf"\{{({STORE_TABLES})\}}|outferry[._]({STORE_TABLES})\b")
USES = re.compile(r"outferry_folder\(\s*USES((?:\s+[a-z_/]+)+)")
INCLUDE = re.compile(r'#include "([^"]+)"')


class Layers:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.uses: dict[str, list[str]] = {}
        for manifest in root.glob("*/**/CMakeLists.txt"):
            listed = USES.search(manifest.read_text())
            self.uses[manifest.parent.relative_to(root).as_posix()] = listed[1].split() if listed else []

    def folder_of(self, file: str) -> str | None:
        """The nearest folder that is a target of the build."""
        return next((name for parent in Path(file).parents if (name := parent.as_posix()) in self.uses), None)

    def visible_from(self, folder: str) -> set[str]:
        return {folder}.union(*(self.visible_from(used) for used in self.uses[folder]))

    def violations(self, path: Path) -> Iterator[str]:
        folder = self.folder_of(path.relative_to(self.root).as_posix())
        if folder is None:
            return
        visible = self.visible_from(folder)
        for number, line in enumerate(path.read_text().splitlines(), 1):
            included = INCLUDE.match(line)
            target = self.folder_of(included[1]) if included else None
            if target is not None and target not in visible:
                yield f"{path}:{number}: {folder} does not use {target}"
            if folder != STORE and (table := STORE_TABLE.search(line.partition("//")[0])):
                yield f"{path}:{number}: only {STORE} may name {table[0]}"


def main() -> int:
    layers = Layers(Path(sys.argv[1]))
    found = [text for path in sorted(layers.root.rglob("*.[ch]pp")) for text in layers.violations(path)]
    print(*found, sep="\n", end="\n" if found else "")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
