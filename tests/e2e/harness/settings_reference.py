"""Reads the program's declarations of its settings, and writes the generated parts of docs/settings.md."""

import re
from dataclasses import dataclass

from harness.process import ROOT
from harness.relay import outferry

PAGE = ROOT / "docs/settings.md"
GENERATED = re.compile(r"(<!-- Generated (\w+):.*?-->\n).*?(<!-- End of generated \2 -->)", re.DOTALL)
# The manual page omits the config keys of NAME=VALUE flags.
REPEATABLE = re.compile(
    r'"(\w+)",\s*"([^"]*)",\s*(?:"[^"]*"\s*)+,\s*Setting::Kind::(?:patterns|pairs)(?:,\s*"(\w+)\.")?'
)


@dataclass(frozen=True)
class Setting:
    usage: str  # such as "--lease TIME" or "timeout=TIME"
    help: str
    default: str
    variable: str
    key: str


@dataclass(frozen=True)
class Section:
    """A command or a sink."""

    title: str
    text: list[str]
    settings: list[Setting]


def plain(roff: str) -> str:
    return re.sub(r"\\f[BIR]|\\&", "", roff).replace(r"\-", "-").replace(r"\(aq", "'").replace(r"\e", "\\")


def repeatable_flags() -> dict[tuple[str, str], str]:
    """For each name and form of value, the config key."""
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.?pp"))
    return {(name, value): key or name for name, value, key in REPEATABLE.findall(source)}


def read_setting(entry: str, repeatable: dict[tuple[str, str], str]) -> Setting:
    usage, sentence, *has_variable = entry.splitlines()
    flag, _, value = usage.partition(" ")
    name = flag.removeprefix("--").replace("-", "_")
    meaning, default = re.fullmatch(r"(.*?)(?: \(([^()]*)\))?", sentence).groups("")
    variable = f"OUTFERRY_{name.upper()}" if has_variable else ""
    return Setting(usage, meaning, default, variable, repeatable.get((name, value), name))


def declarations() -> tuple[list[Section], list[Section]]:
    """The commands and the sinks, from the text of the manual page."""
    repeatable = repeatable_flags()

    def read_section(text: str) -> Section:
        head, *entries = text.split(".TP\n")
        title, *lines = head.splitlines()
        return Section(title, lines, [read_setting(entry, repeatable) for entry in entries])

    commands, sinks = plain(outferry("__manual").stdout).split(".SH SINK OPTIONS\n")
    return [*map(read_section, commands.split(".SS ")[1:])], [*map(read_section, sinks.split(".SS ")[1:])]


def code(text: str) -> str:
    return f"`{text}`" if text else ""


def with_flags_as_code(text: str) -> str:
    return re.sub(r"--[a-z-]+", r"`\g<0>`", text)


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in [header, *rows]]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def describe_command(command: Section, run: Section) -> list[str]:
    parts, flags = [f"### {command.title}", " ".join(command.text)], command.settings
    if all(flag in flags for flag in run.settings):
        flags = [flag for flag in flags if flag not in run.settings]
        parts[1] += " It takes all of [the relay's settings](#the-relays-settings)"
        parts[1] += ", and also:" if flags else "."
    rows, reads_variables = [], True
    for flag in flags:
        # `replay --to` and the flags that follow it ignore their variables, which may be meant for a relay.
        if command.title.startswith("outferry replay") and flag.usage == "--to URL":
            reads_variables = False
        variable = flag.variable if reads_variables else ""
        meaning = flag.help.partition(":")[0] if flag.usage in ("--db URL", "--to URL") else flag.help
        rows.append([code(flag.usage), code(variable), code(flag.default), with_flags_as_code(meaning)])
    return [*parts, table(["Flag", "Variable", "Default", "Meaning"], rows)] if rows else parts


def describe_sink(sink: Section) -> list[str]:
    title, forms = re.fullmatch(r"(.*) \((.*)\)", sink.title).groups()
    [page] = [path for path in ROOT.glob("docs/sinks/*.md") if path.read_text().startswith(f"# {title}\n")]
    urls = ", ".join(map(code, forms.split(", ")))
    rows = [[code(option.usage), code(option.default), option.help] for option in sink.settings]
    return [
        f"### {title}",
        "\n".join([f"For {urls}. See [the sink's page](sinks/{page.name}).", *sink.text]),
        table(["Option", "Default", "Meaning"], rows),
    ]


def regenerated(page: str) -> str:
    commands, sinks = declarations()
    [run] = [command for command in commands if command.title == "outferry run"]
    paragraphs = {
        "commands": [part for command in commands for part in describe_command(command, run)],
        "sinks": [part for sink in sinks for part in describe_sink(sink)],
    }
    page, count = GENERATED.subn(
        lambda old: f"{old[1]}\n" + "\n\n".join([*paragraphs[old[2]], old[3]]),
        page,
    )
    assert count == len(paragraphs), f"{PAGE} has lost a marker of its generated parts"
    return page


if __name__ == "__main__":
    PAGE.write_text(regenerated(PAGE.read_text()))
