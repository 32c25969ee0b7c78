"""Installs the client libraries outside the checkout, as their users do."""

import json
import shutil
import sys

from harness.process import ROOT, TOOLS
from harness.snippets import run

NODE_MODULES = TOOLS / "node" / "node_modules"
# Installing needs only what scripts/provision.sh has already fetched.
OFFLINE = {
    "PIP_NO_INDEX": "1",
    "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one inverted
    "npm_config_prefer_offline": "true",
    "npm_config_audit": "false",
    "npm_config_update_notifier": "false",
}
# Prisma downloads its native engines, even for work that does not use them, unless their paths are given.
PRISMA_OFFLINE = {
    "PRISMA_SCHEMA_ENGINE_BINARY": shutil.which("true"),
    "PRISMA_QUERY_ENGINE_LIBRARY": shutil.which("true"),
    "PRISMA_ENGINES_MIRROR": "http://127.0.0.1:1",
    "CHECKPOINT_DISABLE": "1",
}


def clone_clients(folder):
    """A git repository with the clients where the checkout has them, uncommitted changes included."""
    shutil.copytree(
        ROOT / "clients", folder / "clients", ignore=shutil.ignore_patterns("node_modules", "dist", "target")
    )
    run("git", "init", "--quiet", "--initial-branch=main", cwd=folder)
    run("git", "add", "clients", cwd=folder)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    run("git", *identity, "commit", "--quiet", "--no-verify", "--message=Clients", cwd=folder)
    return folder


def install_wheel(folder):
    """Builds a wheel by way of a source archive. Returns the folder to put on PYTHONPATH."""
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder / "dist", ROOT / "clients/python")
    [wheel] = (folder / "dist").glob("*.whl")
    run(sys.executable, "-m", "pip", "install", "--target", folder / "site", wheel, env=OFFLINE)
    return folder / "site"


def node_project(folder, libraries=NODE_MODULES):
    """An empty project, below a folder that lends it the database libraries and the compiler."""
    (folder / "node_modules").symlink_to(libraries)
    project = folder / "project"
    project.mkdir()
    (project / "package.json").write_text(json.dumps({"private": True, "type": "module"}))
    return project


def install_tarball(folder, libraries=NODE_MODULES):
    """Returns a project that has the packed TypeScript client."""
    project = node_project(folder, libraries)
    source = shutil.copytree(
        ROOT / "clients/typescript", folder / "source", ignore=shutil.ignore_patterns("node_modules")
    )
    tarball = run("npm", "pack", "--silent", cwd=source, env=OFFLINE).split()[-1]
    run("npm", "install", source / tarball, cwd=project, env=OFFLINE)
    return project


def compile_typescript(project, *files):
    options = ("--strict", "--module", "nodenext", "--target", "es2022", "--types", "node", "--skipLibCheck")
    run(NODE_MODULES / ".bin/tsc", *options, *files, cwd=project)
