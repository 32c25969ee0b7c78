"""Renders the chart, and reads the examples of its page in the manual."""

import json

import pytest
import yaml
from matrix.helm.cluster import HELM_3, HELM_4

from harness.process import ROOT
from harness.snippets import snippets

PAGE = "docs/kubernetes.md"
CHART = ROOT / "deploy/helm/outferry"
BOTH_HELMS = pytest.mark.parametrize("helm", [HELM_3, HELM_4], ids=["helm3", "helm4"])


def example(heading, number=0):
    return yaml.safe_load(snippets(PAGE, "yaml", heading)[number].code)


def merged(*all_values):
    result = {}
    for name, value in (item for values in all_values for item in values.items()):
        result[name] = merged(result.get(name, {}), value) if isinstance(value, dict) else value
    return result


def matches(selector, labelled):
    return selector.items() <= labelled["metadata"]["labels"].items()


MONITORED = {"config": "#"} | example("Metrics and alerts")


def chart_version():
    return yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]


def helm_with(namespace, values, *arguments, **options):
    (namespace.folder / "values.yaml").write_text(json.dumps(values))
    return namespace.run("helm", *arguments, "--values=values.yaml", **options)


def stored(namespace, values, release="outferry", chart=CHART):
    """What the API server would store of the chart's objects, by their kind and component."""
    text = helm_with(namespace, values, "template", release, chart)
    create = ("create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-oyaml", "-f-")
    objects = yaml.safe_load_all(namespace.run("kubectl", *create, stdin=text))
    return {
        (each["kind"], each["metadata"]["labels"]["app.kubernetes.io/component"]): each for each in objects
    }
