"""Builds Go programs offline, from the modules that scripts/provision.sh has fetched."""

import os
import re
import shutil
from pathlib import Path

from harness.process import ROOT, TOOLS
from harness.snippets import run

README = "clients/go/README.md"
CLIENT = ROOT / "clients/go"
ENVIRONMENT = {
    "PATH": os.pathsep.join([str(TOOLS / "go/bin"), os.environ["PATH"]]),
    # The tag links the system's SQLite, since compiling the driver's own copy takes minutes.
    "GOFLAGS": "-buildvcs=false -modcacherw -tags=libsqlite3",
    "CGO_ENABLED": "1",
    "CC": "gcc",
    "GOPROXY": "off",
    "GOSUMDB": "off",
    "GOTOOLCHAIN": "local",
    "GOWORK": "off",
}


def go(*arguments: object, cwd: Path, env: dict[str, object] | None = None) -> str:
    return run("go", *arguments, cwd=cwd, env=ENVIRONMENT | (env or {}), timeout=900)


def build(package: Path, folder: Path) -> Path:
    """Returns the program, which is named after the package's folder."""
    go("build", "-o", folder / package.name, cwd=package)
    return folder / package.name


def new_project(folder: Path, pinned_by: Path) -> Path:
    """A module that requires the libraries of the module `pinned_by`, but not the client."""
    folder.mkdir()
    shutil.copy(pinned_by / "go.sum", folder)
    required = re.findall(r"^\t(?!outferry)(\w+\.\S+ v\S+)", (pinned_by / "go.mod").read_text(), re.MULTILINE)
    (folder / "go.mod").write_text("\n".join(["module app", "go 1.26.0", "require (", *required, ")\n"]))
    return folder


def empty_module_cache(folder: Path) -> dict[str, object]:
    """Settings that keep a packed client out of the machine's module cache, which serves all else."""
    downloads = Path(go("env", "GOMODCACHE", cwd=ROOT).strip()) / "cache/download"
    return ENVIRONMENT | {"GOMODCACHE": folder, "GOPROXY": downloads.as_uri()}
