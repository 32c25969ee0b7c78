"""The lint that keeps the layers of src/ apart."""

import subprocess
import sys

import pytest

from harness.process import ROOT


@pytest.mark.parametrize(
    "line, complaint",
    [
        ('#include "store/store.hpp"', ""),
        ('#include "core/time.hpp"', ""),
        ('#include "store/sql/ledger.hpp"', "cli does not use store/sql"),
        ('run("DELETE FROM {leases}");', "only store/sql may name {leases}"),
    ],
)
def test_a_file_may_reach_only_the_folders_below_it(tmp_path, line, complaint):
    for folder, uses in {
        "core": "",
        "store": "USES core",
        "store/sql": "USES store",
        "cli": "USES store",
    }.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "CMakeLists.txt").write_text(f"outferry_folder({uses})\n")
    (tmp_path / "cli/command.cpp").write_text(line + "\n")
    done = subprocess.run(
        [sys.executable, ROOT / "scripts/lint/layers.py", tmp_path], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.partition(":1: ")[2].strip()) == (bool(complaint), complaint)
