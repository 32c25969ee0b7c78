"""Builds and runs Java programs, with the libraries that scripts/provision.sh has fetched."""

import os
import re
import shutil
from pathlib import Path

from harness.outbox import Outbox
from harness.process import TOOLS, program
from harness.snippets import Snippet, run
from harness.table import engine_of

# A local repository of the checkout's own, so that installing the client leaves the user's alone.
MAVEN = {"MAVEN_OPTS": f"-Dmaven.repo.local={TOOLS / 'maven'}"}
# A short-lived program starts faster without the optimising compiler.
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


def jdbc_url(outbox: Outbox) -> str:
    engine = engine_of(outbox)
    if engine == "sqlite":
        return f"jdbc:sqlite:{outbox.path}"
    address = f"127.0.0.1:{outbox.server.port}/{outbox.database}"
    if engine == "postgres":
        return f"jdbc:postgresql://{address}?user=postgres"
    return f"jdbc:{'mariadb' if outbox.server.is_mariadb else 'mysql'}://{address}?user=root"


def copy_project(source: Path, folder: Path) -> Path:
    """Maven builds inside a project's folder, so it is given a copy."""
    return shutil.copytree(source, folder, ignore=shutil.ignore_patterns("target"))


def maven(project: Path, goal: str) -> None:
    run("mvn", "--batch-mode", "--quiet", goal, cwd=project, env=MAVEN, timeout=900)


class Classes:
    """A folder of classes, with the jars that they need."""

    def __init__(self, folder: Path, *jars: Path) -> None:
        self.folder = folder
        self.class_path = os.pathsep.join(map(str, (folder, *jars)))

    def compile(self, *sources: Path) -> "Classes":
        options = ("-proc:none", "-encoding", "UTF-8", "-cp", self.class_path, "-d", self.folder)
        run(program("javac"), f"-J{QUICK_START[0]}", *options, *sources)
        return self

    def compile_snippet(self, snippet: Snippet) -> str:
        """Returns the name of its class."""
        name = re.search(r"(?m)^(?:public )?class (\w+)", snippet.code)[1]
        (self.folder / f"{name}.java").write_text(snippet.code)
        self.compile(self.folder / f"{name}.java")
        package = re.match(r"package (\w+);", snippet.code)
        return f"{package[1]}.{name}" if package else name

    def command(self, name: str) -> list[object]:
        return [program("java"), *QUICK_START, "-cp", self.class_path, name]

    def run(self, name: str, *arguments: object, **options) -> str:
        return run(*self.command(name), *arguments, **options)

    def run_junit(self, name: str, outbox: Outbox) -> None:
        arguments = ("execute", "--fail-if-no-tests", f"--select-class={name}")
        self.run("org.junit.platform.console.ConsoleLauncher", *arguments, env={"JDBC_URL": jdbc_url(outbox)})
