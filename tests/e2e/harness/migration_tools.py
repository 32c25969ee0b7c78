"""An application's project for each migration tool. `scripts/provision.sh migrations` installs the tools."""

import json
import re
from pathlib import Path

from harness.clients import PRISMA_OFFLINE
from harness.java import Classes, jdbc_url
from harness.outbox import Outbox
from harness.process import TOOLS, program
from harness.snippets import run
from harness.table import engine_of

INSTALLED = TOOLS / "migrations"
# Prisma 6's adapter cannot read PostgreSQL's type `name`, which its engine asks for, so this calls it `text`.
POOL_WITH_NAMES_AS_TEXT = """new pg.Pool({ connectionString: process.env.URL }).on('connect', (client) =>
  client.connection.prependListener('rowDescription', ({ fields }) => {
    for (const field of fields) if (field.dataTypeID === 19) field.dataTypeID = 25;
  }))"""


class Project:
    """A folder of migrations for one database. Subclasses define `add`, `add_sql` and `migrate`."""

    format: str

    def __init__(self, folder: Path, outbox: Outbox) -> None:
        self.folder, self.outbox, self.engine = folder, outbox, engine_of(outbox)
        self.count = 0
        folder.mkdir()

    def write(self, name: str, content: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(content)

    def next_name(self) -> str:
        self.count += 1
        return f"{self.count:04}_step"

    def order_arguments(self) -> tuple[str, ...]:
        return ()

    def add_printed(self, *arguments: object) -> None:
        """Adds what `init --print` writes, unchanged, as the next migration."""
        flags = ("--format", self.format, *self.order_arguments(), *arguments)
        self.add(self.outbox.command("init", "--print", *flags).stdout)

    def add_sql(self, statement: str) -> None:
        """Adds a migration of the application's own."""
        self.add(f"{statement};\n")


class JavaProject(Project):
    def __init__(self, folder: Path, outbox: Outbox, java: Classes) -> None:
        super().__init__(folder, outbox)
        self.java = java

    def migrate(self, *arguments: str) -> None:
        quiet = {"LIQUIBASE_ANALYTICS_ENABLED": "false"}
        self.java.run("Migrate", self.format, jdbc_url(self.outbox), *arguments, cwd=self.folder, env=quiet)


class Flyway(JavaProject):
    format = "flyway"

    def add(self, content: str) -> None:
        self.write(f"V{self.next_name().replace('_', '__')}.sql", content)


class Spring(JavaProject):
    format = "spring"

    def add(self, content: str) -> None:
        self.write(f"{self.next_name()}.sql", content)

    def migrate(self) -> None:
        super().migrate(*([";\n"] if self.engine == "sqlite" else []))


class Liquibase(JavaProject):
    format = "liquibase"

    def add(self, content: str) -> None:
        self.write(f"{self.next_name()}.yaml", content)
        includes = [{"include": {"file": file.name}} for file in sorted(self.folder.glob("0*.yaml"))]
        self.write("master.yaml", json.dumps({"databaseChangeLog": includes}))

    def add_sql(self, statement: str) -> None:
        change_set = {"id": "1", "author": "shop", "changes": [{"sql": {"sql": statement}}]}
        self.add(json.dumps({"databaseChangeLog": [{"changeSet": change_set}]}))


class Goose(Project):
    format = "goose"

    def add(self, content: str) -> None:
        self.write(f"{self.next_name()}.sql", content)

    def add_sql(self, statement: str) -> None:
        self.add(f"-- +goose Up\n{statement};\n")

    def goose(self, *arguments: str) -> None:
        if self.engine == "mysql":
            address = f"root@tcp(127.0.0.1:{self.outbox.server.port})/{self.outbox.database}?parseTime=true"
        else:
            address = self.outbox.path if self.engine == "sqlite" else self.outbox.url
        run(INSTALLED / "goose", self.engine, address, *arguments, cwd=self.folder)

    def migrate(self) -> None:
        self.goose("up")

    def undo_last(self) -> None:
        self.goose("down")


class Alembic(Project):
    """Made by `alembic init`, from the template that suits the driver."""

    format = "alembic"

    def __init__(self, folder: Path, outbox: Outbox, driver: str) -> None:
        super().__init__(folder, outbox)
        self.head: str | None = None
        is_async = driver.startswith(("aio", "async"))
        self.alembic("init", "--template", "async" if is_async else "generic", "alembic")
        if self.engine == "sqlite":
            url = f"sqlite+{driver}:///{outbox.path}"
        else:
            url = outbox.url.replace("postgres:", "postgresql:").replace(":", f"+{driver}:", 1)
        settings = (folder / "alembic.ini").read_text()
        self.write("alembic.ini", re.sub(r"(?m)^sqlalchemy.url = .*", f"sqlalchemy.url = {url}", settings))

    def alembic(self, *arguments: str) -> str:
        return run(INSTALLED / "venv/bin/alembic", *arguments, cwd=self.folder)

    def order_arguments(self) -> tuple[str, ...]:
        return ("--after", self.head) if self.head else ()

    def add(self, content: str) -> None:
        self.write(f"alembic/versions/{self.next_name()}.py", content)
        self.head = re.search(r'(?m)^revision = "(\w+)"', content)[1]

    def add_sql(self, statement: str) -> None:
        self.add(
            f'from alembic import op\nrevision = "shop{self.count}"\ndown_revision = {self.head!r}\n'
            f"def upgrade(): op.execute({statement!r})\n"
        )

    def migrate(self) -> None:
        self.alembic("upgrade", "head")

    def undo_last(self) -> None:
        self.alembic("downgrade", "-1")


class Django(Project):
    format = "django"

    def __init__(self, folder: Path, outbox: Outbox) -> None:
        super().__init__(folder, outbox)
        self.names: list[str] = []
        backend = {"postgres": "postgresql", "mysql": "mysql", "sqlite": "sqlite3"}[self.engine]
        database = {"ENGINE": f"django.db.backends.{backend}"}
        if self.engine == "sqlite":
            database["NAME"] = str(outbox.path)
        else:
            user = "root" if self.engine == "mysql" else "postgres"
            database |= {
                "NAME": outbox.database,
                "HOST": "127.0.0.1",
                "PORT": outbox.server.port,
                "USER": user,
            }
        self.write(
            "settings.py",
            "import pymysql\npymysql.install_as_MySQLdb()\n"
            f"INSTALLED_APPS = ['shop']\nDATABASES = {{'default': {database!r}}}\n",
        )
        self.write("shop/__init__.py", "")
        self.write("shop/migrations/__init__.py", "")

    def manage(self, *arguments: str) -> str:
        return run(
            INSTALLED / "venv/bin/python", "-m", "django", *arguments, "--settings=settings", cwd=self.folder
        )

    def order_arguments(self) -> tuple[str, ...]:
        return ("--after", f"shop.{self.names[-1]}") if self.names else ()

    def add(self, content: str) -> None:
        self.names.append(self.next_name())
        self.write(f"shop/migrations/{self.names[-1]}.py", content)

    def add_sql(self, statement: str) -> None:
        self.add(
            "from django.db import migrations\nclass Migration(migrations.Migration):\n"
            f"    dependencies = {[('shop', name) for name in self.names[-1:]]!r}\n"
            f"    operations = [migrations.RunSQL([{statement!r}])]\n"
        )

    def migrate(self) -> None:
        self.manage("migrate")

    def undo_last(self) -> None:
        self.manage("migrate", "shop", self.names[-2])


class Prisma(Project):
    """Prisma 6, with its WebAssembly engine and a driver adapter."""

    format = "prisma"

    def __init__(self, folder: Path, outbox: Outbox) -> None:
        super().__init__(folder, outbox)
        (folder / "node_modules").symlink_to(INSTALLED / "prisma/node_modules")
        provider = "sqlite" if self.engine == "sqlite" else "postgresql"
        self.write(
            "prisma/schema.prisma", f'datasource db {{\n  provider = "{provider}"\n  url = env("URL")\n}}\n'
        )
        self.configure()

    def configure(self, external_tables: tuple[str, ...] = ()) -> None:
        if self.engine == "sqlite":
            package, adapter = "libsql", "PrismaLibSQL({ url: process.env.URL })"
        else:
            package, adapter = "pg", f"PrismaPg({POOL_WITH_NAMES_AS_TEXT})"
        self.write(
            "prisma.config.ts",
            f"import pg from 'pg';\nimport * as adapters from '@prisma/adapter-{package}';\n"
            "export default { experimental: { adapter: true, externalTables: true }, engine: 'js',"
            f" tables: {{ external: {json.dumps(external_tables)} }},"
            f" adapter: async () => new adapters.{adapter} }};\n",
        )

    def prisma(self, *arguments: str) -> str:
        url = f"file:{self.outbox.path}" if self.engine == "sqlite" else self.outbox.url
        environment = PRISMA_OFFLINE | {"URL": url}
        return run(
            program("node"),
            "node_modules/prisma/build/index.js",
            *arguments,
            cwd=self.folder,
            env=environment,
        )

    def add(self, content: str) -> None:
        self.write(f"prisma/migrations/{self.next_name()}/migration.sql", content)

    def migrate(self) -> None:
        self.prisma("migrate", "deploy")
