"""The sinks' options, as the help, the manual page and each sink's page give them."""

import re

import pytest

from harness.brokers import NAMES
from harness.process import ROOT
from harness.relay import outferry


def page_of(name):
    return (ROOT / f"docs/sinks/{name}.md").read_text()


def title_of(name):
    return page_of(name).splitlines()[0].removeprefix("# ")


def declared_options(name):
    """The options that the help lists for the sink, each with its default or None."""
    text = outferry("run", "--help").stdout
    section = re.search(rf"^{re.escape(title_of(name))} \(.*\):\n((?:  .*\n)+)", text, re.MULTILINE)[1]
    options = re.findall(r"^  ([a-z_.]+)=\S+ +.*?(?: \((\S+)\))?$", section, re.MULTILINE)
    return {option: default or None for option, default in options}


def documented_options(name):
    """The options in the page's table, each with its default if that is a value."""
    rows = re.search(r"^\| Option.*\n.*\n((?:\|.*\n)+)", page_of(name), re.MULTILINE)[1]
    return {
        option: next(iter(re.findall("`(.*?)`", default)), None)
        for _, options, default, *_ in (row.split("|") for row in rows.splitlines())
        for option in re.findall("`(.*?)`", options)
    }


@pytest.mark.parametrize("name", NAMES)
def test_a_sinks_page_has_every_declared_option_with_its_default_and_no_other(name):
    assert "timeout" in declared_options(name)
    assert documented_options(name) == declared_options(name)


@pytest.mark.parametrize("name", NAMES)
def test_the_manual_page_has_every_declared_option(name):
    section = outferry("__manual").stdout.split(f".SS {title_of(name)} (")[1].split(".SS ")[0]
    assert re.findall(r"^\\fB(.*?)\\fR=", section, re.MULTILINE) == list(declared_options(name))


@pytest.mark.parametrize("name", NAMES)
def test_a_sink_reads_every_option_that_it_declares(sqlite, name):
    url = re.search(r"--to '?(\w+:(?://)?)", page_of(name))[1]
    url = url.replace("//", "//eu-west-1" if name in ("sqs", "sns", "eventbridge") else "//127.0.0.1:1")
    for option in declared_options(name):
        # The misspelt option ends the command before it connects.
        done = outferry("check", "--db", sqlite.url, "--to", url, "--sink-option", f"{option}x=1", expect=2)
        assert f'the nearest is "{option}"' in done.stderr


@pytest.mark.parametrize(("flag", "other"), [("--db", "--to=stdout:"), ("--to", "--db=sqlite:unused")])
def test_the_help_of_a_url_flag_names_the_adapters_that_are_built_in(flag, other):
    accepted = re.findall(
        r"(\w+):", outferry("check", flag, "x:", other, expect=2).stderr.split("one of:")[1]
    )
    line = outferry("__complete", "run", flag).stdout.splitlines()[0].split(": ", 1)[1]
    shown = re.findall(r"(\w+):", re.sub(r"(\w+)\[s\]", r"\1: \1s", line))
    assert set(shown) == set(accepted) - {"postgresql", "mariadb"}
