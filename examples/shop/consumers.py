# mypy: allow-untyped-calls
"""Builds each of the shop's consumers with its language's tools."""

import os
import shutil
import sys
from pathlib import Path

from harness import go, java
from harness.clients import compile_typescript, install_tarball
from harness.postgres import PostgresOutbox
from harness.process import BUILD, ROOT

HERE = Path(__file__).parent


def build_consumer(name: str, folder: Path, database: PostgresOutbox, broker_url: str) -> list[object]:
    """Builds in the folder, and returns the command that starts the consumer."""
    urls = [database.url, broker_url]
    match name:
        case "payment":
            client = f"PYTHONPATH={ROOT / 'clients/python/src'}"
            return ["env", client, sys.executable, HERE / "payment.py", *urls]
        case "inventory":
            return [BUILD / "shop_inventory", *urls]
        case "notification":
            project = install_tarball(folder)
            compile_typescript(project, shutil.copy(HERE / "notification.ts", project))
            return ["node", project / "notification.js", *urls]
        case "shipping":
            go.go("mod", "download", cwd=HERE / name, env={"GOPROXY": os.environ.get("GOPROXY", "")})
            return [go.build(HERE / name, folder), *urls]
        case _:
            java.maven(java.copy_project(ROOT / "clients/java", folder / "client"), "install")
            java.maven(java.copy_project(HERE / name, folder / name), "package")
            database_option = f"--spring.datasource.url={java.jdbc_url(database)}"
            broker_option = f"--spring.rabbitmq.addresses={broker_url.removesuffix('/')}"
            jar = folder / name / "target/invoicing.jar"
            return ["java", *java.QUICK_START, "-jar", jar, database_option, broker_option]
