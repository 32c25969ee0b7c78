"""What the chart renders from its values, and which values it refuses."""

import pytest
from matrix.helm.chart import BOTH_HELMS, CHART, MONITORED, example, helm_with, matches, merged, stored

from harness.process import ROOT


def pod_of(workload):
    return workload["spec"]["template"]


def test_both_accounts_and_both_pods_get_what_cloud_logins_need(namespace):
    role = "eks.amazonaws.com/role-arn"
    clouds, owner = example("Cloud logins"), example("Cloud logins", 1)
    objects = stored(namespace, merged({"config": "#"}, clouds, owner))
    annotations = clouds["serviceAccount"]["annotations"]
    of_hook = annotations | owner["init"]["serviceAccount"]["annotations"]
    assert of_hook[role] != annotations[role]
    for kind, component, name, expected in [
        ("Deployment", "relay", "outferry", annotations),
        ("Job", "init", "outferry-init-hook", of_hook),
    ]:
        pod, account = pod_of(objects[kind, component]), objects["ServiceAccount", component]["metadata"]
        assert pod["spec"]["serviceAccountName"] == account["name"] == name
        assert expected.items() <= account["annotations"].items() and matches(clouds["podLabels"], pod)

    # A cloud reads the account only when a pod starts.
    changed = stored(namespace, merged({"config": "#"}, clouds, {"serviceAccount": {"annotations": of_hook}}))
    assert pod_of(changed["Deployment", "relay"]) != pod_of(objects["Deployment", "relay"])


@pytest.mark.parametrize(("of_hook", "used"), [("", "mine"), ("owners", "owners")])
def test_existing_accounts_are_used_and_not_created(namespace, of_hook, used):
    accounts = {
        "serviceAccount": {"existingName": "mine"},
        "init": {"serviceAccount": {"existingName": of_hook}},
    }
    objects = stored(namespace, {"config": "#"} | accounts)
    assert "ServiceAccount" not in {kind for kind, _ in objects}
    assert pod_of(objects["Deployment", "relay"])["spec"]["serviceAccountName"] == "mine"
    assert pod_of(objects["Job", "init"])["spec"]["serviceAccountName"] == used


def test_the_pods_further_settings_reach_both_pods(namespace):
    sidecar = {"name": "proxy", "image": "proxy", "restartPolicy": "Always"}
    sidecar["securityContext"] = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    term = {"matchExpressions": [{"key": "pool", "operator": "Exists"}]}
    affinity = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    }
    of_pod = {
        "imagePullSecrets": [{"name": "registry"}],
        "nodeSelector": {"arm": "false"},
        "tolerations": [{"operator": "Exists"}],
        "affinity": affinity,
        "priorityClassName": "high",
    }
    volume, mount = {"name": "archive", "emptyDir": {}}, {"name": "archive", "mountPath": "/archive"}
    values = of_pod | example("Nodes and drains") | {"volumes": [volume], "volumeMounts": [mount]}
    values |= {"config": "#", "initContainers": [sidecar], "envFrom": [{"secretRef": {"name": "keys"}}]}
    values |= {"image": {"repository": "localhost:5000/a/b", "tag": "1@sha256:" + "0" * 64}}
    values |= {"podSecurityContext": dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"))}
    objects = stored(namespace, values)
    for workload in (objects["Deployment", "relay"], objects["Job", "init"]):
        pod = pod_of(workload)["spec"]
        [container] = pod["containers"]
        assert of_pod.items() <= pod.items() and sidecar.items() <= pod["initContainers"][0].items()
        assert volume in pod["volumes"] and mount in container["volumeMounts"]
        assert container["envFrom"] == values["envFrom"] and "runAsUser" not in pod["securityContext"]
        assert container["image"] == "localhost:5000/a/b:" + values["image"]["tag"]
    [constraint] = pod_of(objects["Deployment", "relay"])["spec"]["topologySpreadConstraints"]
    assert values["spread"].items() <= constraint.items()


def test_the_optional_parts_can_be_left_out(namespace):
    off = {part: {"enabled": False} for part in ("init", "disruptionBudget", "networkPolicy")}
    objects = stored(namespace, {"config": "#", "replicas": 0} | off)
    assert sorted(kind for kind, _ in objects) == ["Deployment", "Secret", "Service", "ServiceAccount"]
    assert objects["Deployment", "relay"]["spec"]["replicas"] == 0


@pytest.mark.parametrize(
    ("release_name", "name"),
    [("shop", "outferry-shop"), ("1.0", "outferry-1-0"), ("x" * 43 + "-" * 9 + "y", "outferry-" + "x" * 43)],
)
def test_any_release_name_gives_valid_names(namespace, release_name, name):
    assert stored(namespace, {"config": "#"}, release_name)["Service", "relay"]["metadata"]["name"] == name


@BOTH_HELMS
@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"config": ""}, "--set-file config=outferry.toml"),
        ({"config": {"lease": "5s"}}, "'/config': got object, want string"),
        ({"replicaCount": 3}, "'replicaCount' not allowed"),
        ({"init": {"enable": False}}, "'enable' not allowed"),
        ({"replicas": "two"}, "'/replicas': got string, want integer"),
        ({"image": {"tag": 0.2}}, "'/image/tag': got number, want string"),
        ({"image": {"repository": "outferry:0.2.0"}}, "'/image/repository'"),
        ({"env": {"PORT": 1000000}}, "'/env/PORT': got number, want string"),
        ({"podLabels": {"use": True}}, "'/podLabels/use': got boolean, want string"),
        ({"secrets": {"../db": "shop"}}, "'../db' does not match"),
        ({"secrets": {"db": {"password": "x"}}}, "'/secrets/db': got object, want string"),
        ({"startupSeconds": 5}, "'/startupSeconds': minimum"),
        ({"disruptionBudget": {"maxUnavailable": 0}}, "'/disruptionBudget/maxUnavailable': minimum"),
        # The API server drops a misspelt field, and a selector without fields admits every pod.
        ({"networkPolicy": {"from": [{"podSelector": {"app": "a"}}]}}, "'app' not allowed"),
        ({"files": {"outferry.toml": ""}}, "put that text in config"),
        ({"env": {"OUTFERRY_CONFIG": "a"}}, "which the chart sets"),
        ({"init": {"podLabels": {"app.kubernetes.io/component": "relay"}}}, "use another label"),
        ({"init": {"secrets": {"bd": "owner"}}}, "init.secrets.bd replaces nothing"),
        ({"serviceAccount": {"existingName": "a", "annotations": {"b": "c"}}}, "annotate that account"),
        ({"init": {"serviceAccount": {"existingName": "a", "annotations": {"b": "c"}}}}, "annotate that"),
        ({"serviceMonitor": {"enabled": True}}, "would keep Prometheus out"),
        ({"prometheusRule": {"enabled": True}}, "needs serviceMonitor.enabled"),
        (merged(MONITORED, {"prometheusRule": {"omit": ["Stalled"]}}), "not among the alerts: Outferry"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_values_are_refused_by_name(namespace, helm, values, complaint):
    namespace.helm_program = helm
    assert complaint in helm_with(namespace, {"config": "#"} | values, "template", CHART, succeeds=False)


def test_the_api_server_accepts_the_plain_manifest(namespace):
    create = ("create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-oname")
    created = namespace.run("kubectl", *create, "-f", ROOT / "deploy/kubernetes.yaml")
    assert "deployment.apps/outferry" in created
