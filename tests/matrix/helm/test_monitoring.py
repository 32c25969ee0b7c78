"""The chart's ServiceMonitor and alert rules."""

import json
import re

import pytest
import yaml
from matrix.helm.chart import (
    BOTH_HELMS,
    CHART,
    MONITORED,
    chart_version,
    matches,
    merged,
    stored,
)
from matrix.helm.cluster import CONTROL_PLANE, Namespace

from harness.process import ROOT, program


@pytest.fixture(scope="module")
def monitoring_kinds(api, tmp_path_factory):
    client = Namespace(api, tmp_path_factory.mktemp("crds"))
    documents = re.split(r"(?m)^---\n", (CONTROL_PLANE / "monitoring-crds.yaml").read_text())
    wanted = [
        text for text in documents if re.search(r"(?m)^  name: (servicemonitors|prometheusrules)\.", text)
    ]
    client.run("kubectl", "create", "-f-", stdin="---\n".join(wanted))
    client.run("kubectl", "wait", "--for=condition=Established", "crd", "--all")


def alerts_of(spec):
    return {rule["alert"]: rule for group in spec["groups"] for rule in group["rules"]}


def run_unit_tests(namespace, spec, unit_tests):
    (namespace.folder / "alerts.yml").write_text(json.dumps(spec))
    (namespace.folder / "alerts_test.yml").write_text(json.dumps(unit_tests))
    namespace.run(program("promtool"), "check", "rules", "alerts.yml")
    namespace.run(program("promtool"), "test", "rules", "alerts_test.yml")


@BOTH_HELMS
def test_the_packaged_rules_raise_the_alerts_of_their_own_job_alone(namespace, monitoring_kinds, helm):
    namespace.helm_program = helm
    namespace.run("helm", "lint", "--strict", CHART)
    namespace.run("helm", "package", CHART)
    objects = stored(namespace, MONITORED, chart=f"outferry-{chart_version()}.tgz")
    spec = objects["PrometheusRule", "relay"]["spec"]
    [endpoint] = objects["ServiceMonitor", "relay"]["spec"]["endpoints"]
    [job] = [step["replacement"] for step in endpoint["relabelings"] if step["targetLabel"] == "job"]
    assert job == f"{namespace.name}/outferry"

    original = alerts_of(yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text()))
    assert list(alerts_of(spec)) == list(original)
    for name, rule in alerts_of(spec).items():
        assert original[name]["expr"].strip() in rule["expr"]
        assert rule | {"expr": ""} == original[name] | {"expr": ""}

    text = (ROOT / "deploy/prometheus/alerts_test.yml").read_text()
    own_text = re.sub(r'(job="|job: |relay of )outferry', rf"\1{job}", text)
    # Every scalar stays text, or promtool's "0x5", a series of zeros, would become a number.
    of_own_job, of_another_job = (yaml.load(each, yaml.BaseLoader) for each in (own_text, text))
    run_unit_tests(namespace, spec, of_own_job)
    for test in of_another_job["tests"]:
        for check in test["alert_rule_test"]:
            check.pop("exp_alerts", None)
    run_unit_tests(namespace, spec, of_another_job)


def test_the_service_monitor_leads_to_every_relays_metrics(release, namespace, monitoring_kinds):
    changes = {"omit": ["OutferryLeftPaused"], "alertLabels": {"team": "007"}}
    release.values = merged(MONITORED, release.values, {"prometheusRule": changes})
    release.install()
    kinds = ("servicemonitors", "prometheusrules", "services", "networkpolicies")
    [monitor], [rules], [service], [policy] = map(namespace.get, kinds)
    assert matches({"release": "prometheus"}, monitor) and matches({"release": "prometheus"}, rules)
    assert matches(monitor["spec"]["selector"]["matchLabels"], service)
    [endpoint] = monitor["spec"]["endpoints"]
    [port] = [port for port in service["spec"]["ports"] if port["name"] == endpoint["port"]]
    for relay in release.relays():
        assert "outferry_build_info" in relay.request(endpoint["path"], port=port["targetPort"])[1]
        admitted = [{"port": each["containerPort"], "protocol": "TCP"} for each in relay.spec["ports"]]
        assert policy["spec"]["ingress"] == [{"from": MONITORED["networkPolicy"]["from"], "ports": admitted}]
    alerts = alerts_of(rules["spec"])
    assert "OutferryLeftPaused" not in alerts
    assert alerts["OutferrySinkDown"]["labels"] == {"severity": "warning", "team": "007"}
