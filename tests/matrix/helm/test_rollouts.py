"""Installs, upgrades and outages, with the real program in place of each container."""

import json
import re

import pytest
from matrix.helm.chart import (
    BOTH_HELMS,
    PAGE,
    example,
    matches,
    merged,
)
from matrix.helm.release import DB_PASSWORD, OWNER_PASSWORD, REDIS_PASSWORD

from harness.outbox import numbered
from harness.postgres import PostgresOutbox
from harness.process import wait_until
from harness.snippets import snippets

EVERY_KIND = "deployments,jobs,pods,services,serviceaccounts,secrets,configmaps,pdb,networkpolicies"


def states(relays):
    return sorted(json.loads(relay.request("/healthz")[1])["pipelines"][0]["state"] for relay in relays)


def nodes(relays):
    return sorted(relay.pod["spec"]["nodeName"] for relay in relays)


@BOTH_HELMS
def test_an_install_an_upgrade_and_a_rollback_deliver_every_event_once(release, namespace, helm):
    namespace.helm_program = helm
    before = {each["metadata"]["uid"] for each in namespace.get(EVERY_KIND)}
    release.install()
    first = release.relays()
    assert nodes(first) == ["node-a", "node-b"]
    wait_until(lambda: states(first) == ["running", "standby"], "a leader and a standby")
    assert first[0].exec("check")[0] == first[0].exec("status")[0] == 0
    release.publish()
    release.wait_for_delivery()

    release.upgrade()
    assert release.relays() == first and len(release.kubelet.containers("init")) == 2

    # Only a hook that reads the new config creates the tables in the new database.
    release.postgres.sql("CREATE DATABASE billing OWNER relay")
    url = re.search(r'shop = (".*")', release.values["config"])[1].replace("/shop", "/billing")
    release.values["config"] += f'[[pipeline]]\nname = "bills"\ndb = {url}\nto = "stdout:"\n'
    release.upgrade()
    release.publish()
    second = release.relays()
    assert [relay.process.returncode for relay in first] == [0, 0]
    assert nodes(second) == ["node-a", "node-b"]
    [bill] = PostgresOutbox(release.postgres, "billing").publish(numbered("bills", 1))
    wait_until(lambda: any(bill.id in relay.log() for relay in second), "the new pipeline's event")

    namespace.run("helm", "rollback", "outferry")
    release.publish()
    assert not any("bills" in relay.request("/healthz")[1] for relay in release.relays())
    release.wait_for_delivery()

    namespace.run("helm", "uninstall", "outferry")

    def left():
        new = [
            each["metadata"] for each in namespace.get(EVERY_KIND) if each["metadata"]["uid"] not in before
        ]
        return [each["name"] for each in new if each["name"] != "default"]

    wait_until(lambda: not left(), left)


def test_a_broker_that_is_down_stalls_no_install_rollout_or_drain(release, namespace):
    release.redis.stop()
    release.install()
    release.publish()
    relays = release.relays()
    wait_until(lambda: any(relay.request("/readyz")[0] == 503 for relay in relays), "the outage to show")
    assert relays[0].exec("check")[0] == 1

    release.edit_config("log_format", 'outage_backoff = "200ms"\nlog_format')
    release.upgrade()
    evicted, spared = relays = release.relays()
    wait_until(lambda: "sink_unavailable" in states(relays), "the new leader to meet the outage")

    release.kubelet.holds_new_pods = True
    wait_until(lambda: namespace.evict(evicted.name), "the first eviction")
    wait_until(lambda: states([spared]) == ["sink_unavailable"], "the other relay to lead")
    assert not namespace.evict(spared.name)
    release.kubelet.holds_new_pods = False
    wait_until(lambda: namespace.evict(spared.name), "the second eviction")

    release.redis.start()
    release.wait_for_delivery()
    assert {relay.starts for relay in release.kubelet.containers("relay")} <= {0, 1}


@pytest.mark.parametrize("scheme", ["redis", "kafka", "nats", "amqp", "amqp1", "http"])
def test_a_relay_starts_while_its_brokers_name_does_not_resolve(release, scheme):
    """A headless Service has no address while none of its pods is ready."""
    release.values["config"] = re.sub(r"(?s)to = .*", f'to = "{scheme}://broker"', release.values["config"])
    release.values["replicas"] = 1
    release.install("--wait=hookOnly")
    [relay] = wait_until(lambda: release.kubelet.containers("relay"), "the pod")
    wait_until(lambda: relay.passes("readinessProbe"), relay.log)
    assert relay.starts == 1


def test_a_database_that_is_down_restarts_no_relay_and_keeps_only_a_lone_pipeline_from_starting(release):
    release.install()
    relays = release.relays()
    release.postgres.stop()
    wait_until(lambda: states(relays) == ["database_unavailable"] * 2, "the outage to show")
    assert all(relay.passes("livenessProbe") and relay.passes("readinessProbe") for relay in relays)
    assert relays[0].exec("run")[0] == 1

    release.values["config"] += '[[pipeline]]\nname = "audit"\nto = "stdout:"\n'
    release.upgrade("--no-hooks")
    assert not set(release.relays()) & set(relays)
    assert {relay.starts for relay in release.kubelet.containers("relay")} == {1}


def test_a_config_that_cannot_start_leaves_the_old_relays_sending(release, namespace):
    release.install()
    old = release.relays()

    release.edit_config("/secrets/broker/", "/secrets/nowhere/")
    assert "outferry-init-hook" in release.upgrade(succeeds=False)
    [_, hook] = release.kubelet.containers("init")
    assert "cannot read /secrets/nowhere/password" in hook.log()
    assert namespace.get("jobs") and release.kubelet.containers("relay") == old

    release.edit_config("/secrets/nowhere/password", "/secrets/db/password")
    release.upgrade("--wait=hookOnly")
    [new] = wait_until(lambda: release.kubelet.containers("relay")[2:], "a new pod")
    wait_until(lambda: new.starts > 5, "restarts for longer than minReadySeconds")
    assert "password" in new.log() and all(relay.is_running() for relay in old)
    release.publish()
    release.wait_for_delivery()


def test_only_the_hook_has_the_owners_login(release, namespace):
    release.postgres.sql("ALTER DATABASE shop OWNER TO owner")
    assert "outferry-init-hook" in release.install(succeeds=False)
    assert "permission denied" in release.kubelet.containers("init")[0].log()
    assert not namespace.get("deployments")

    namespace.set_secret("shop-owner", username="owner", password=OWNER_PASSWORD)
    release.values |= example("A separate login for `init`")
    release.upgrade("--wait=hookOnly")
    wait_until(lambda: any("GRANT" in relay.log() for relay in release.kubelet.containers("relay")), "advice")
    release.postgres.sql("CREATE ROLE writer; CREATE ROLE operator")
    release.outbox.sql(snippets("docs/privileges.md", "sql", "PostgreSQL")[0].code)
    relays = release.relays()
    release.publish()
    release.wait_for_delivery()
    assert not any("shop-owner" in relay.secret_names() for relay in relays)

    hook = release.kubelet.containers("init")[-1]
    [service], [budget], [policy] = map(namespace.get, ("services", "pdb", "networkpolicies"))
    selectors = [budget["spec"]["selector"], policy["spec"]["podSelector"]]
    for selector in (service["spec"]["selector"], *(each["matchLabels"] for each in selectors)):
        assert all(matches(selector, relay.pod) for relay in relays) and not matches(selector, hook.pod)


def test_passwords_rotate_with_no_restart_and_show_only_in_secrets(release, namespace):
    release.values["config"] = (
        'headers = { signature = "written-into-the-config" }\n' + release.values["config"]
    )
    release.install()
    relays = release.relays()
    shown = json.dumps(namespace.get(EVERY_KIND.replace("secrets,", "")))
    shown += "".join(json.dumps(hook.pod) for hook in release.kubelet.containers("init"))
    assert not [secret for secret in (DB_PASSWORD, REDIS_PASSWORD, "written-into") if secret in shown]

    namespace.set_secret("shop-relay", username="relay", password="second")
    namespace.set_secret("shop-redis", password="second")
    release.postgres.sql("ALTER USER relay PASSWORD 'second'")
    release.postgres.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'relay'")
    release.redis.client.config_set("requirepass", "second")
    release.redis.client.client_kill_filter(_type="normal")
    release.redis.client = release.redis.connect(password="second")
    release.publish()
    release.wait_for_delivery()
    assert release.relays() == relays and [relay.starts for relay in relays] == [1, 1]


def test_actions_need_the_token_and_names_must_be_allowed(release, namespace):
    token, pause = "correct-horse-battery-staple", ("/api/v1/pause", "POST")
    release.install()
    relay = release.relays()[0]
    assert relay.request(*pause, Authorization=f"Bearer {token}")[0] == 403
    assert relay.request("/api/v1/pipelines", Host="localhost:9464")[0] == 200
    assert relay.request("/api/v1/pipelines", Host="outferry:9464")[0] == 403
    [policy], [service] = namespace.get("networkpolicies"), namespace.get("services")
    assert policy["spec"]["policyTypes"] == ["Ingress"] and "ingress" not in policy["spec"]
    assert service["spec"]["clusterIP"] == "None"

    namespace.set_secret("outferry-admin", token=token)
    release.values = merged(release.values, example("Who can reach the console"))
    [setting] = snippets(PAGE, "toml", "Who can reach the console")
    release.edit_config("log_format", f'{setting.code}allowed_hosts = ["outferry"]\nlog_format')
    release.upgrade()
    relay = release.relays()[0]
    assert relay.request(*pause)[0] == 401
    assert relay.request(*pause, Authorization=f"Bearer {token}", Host="outferry:9464")[0] == 200


def test_values_stay_text(release, namespace):
    texts = [
        "true",
        "007",
        "1e3",
        "null",
        "",
        "a: b # c",
        "{{ .Release.Name }}",
        "$(OUTFERRY_CONFIG) $$ ${X}",
    ]
    texts += ["'\"\\", " é\t<&>\n---\nkind: Pod\n\n"]
    named = {f"n{number}": text for number, text in enumerate(texts)} | {"no": "on"}
    labels = {"no": "on", "true": "007", "empty": ""}
    release.values |= {"env": named, "files": named, "podAnnotations": named, "podLabels": labels}
    release.values |= {"serviceAccount": {"annotations": named}}
    release.values["config"] += "# {{ fail }} $(OUTFERRY_CONFIG)\r\n\n\n"
    release.install()
    for container in (release.relays()[0], *release.kubelet.containers("init")):
        metadata, folder = container.pod["metadata"], container.root / "etc/outferry"
        assert named.items() <= container.variables().items()
        assert named.items() <= metadata["annotations"].items() and matches(labels, container.pod)
        assert {name: (folder / name).read_text() for name in named} == named
        assert (folder / "outferry.toml").read_bytes() == release.values["config"].encode()
    [account] = namespace.get("serviceaccounts", "--selector=app.kubernetes.io/name=outferry")
    assert named.items() <= account["metadata"]["annotations"].items()
