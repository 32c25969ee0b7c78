"""Where AWS keys come from, how they are renewed, and the tokens for MSK and RDS that they sign."""

import base64
import re
import time

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from botocore.credentials import CredentialProvider, Credentials

from harness.aws import REGION
from harness.aws_keys import NO_VARIABLES, ROLE, WEB_IDENTITY, KeyService
from harness.cloud import KEY_ID, SECRET_KEY, Decoy, environment_with
from harness.outbox import assert_complete_and_ordered, numbered
from harness.proxy import Proxy
from harness.rds import MysqlIamFront, PostgresIamFront, query_of, signing_at
from harness.relay import outferry
from harness.sinks import ONE_ATTEMPT, ids
from harness.tokens import publish_until

CREDENTIALS = f"[base]\naws_access_key_id = {KEY_ID}\nAWS_SECRET_ACCESS_KEY={SECRET_KEY}\n"
CONFIG = f"""
[default]
region = {REGION}
s3 =
  max_concurrent_requests = 1

; Roles.
[profile chained]  # the usual way
role_arn = {ROLE}
source_profile = base
[profile federated]
role_arn = {ROLE}
web_identity_token_file = {{token}}
[profile hosted]
role_arn = {ROLE}
credential_source = Ec2InstanceMetadata
[profile untrusted]
role_arn = {ROLE}-other
source_profile = base
[profile circle]
role_arn = {ROLE}
source_profile = round
[profile round]
role_arn = {ROLE}
source_profile = circle
[profile quoted]
aws_access_key_id = "{KEY_ID}"
aws_secret_access_key = "{SECRET_KEY}"
[profile sso]
sso_session = company
"""


@pytest.fixture
def sqs(fresh):
    return fresh("sqs")


@pytest.fixture
def keys(sqs):
    with KeyService(sqs.secrets) as service:
        yield service


@pytest.fixture
def everything(keys, tmp_path):
    """The variables of every source but the first, with files as editors on other systems save them."""
    files = {
        "token": WEB_IDENTITY + "\n",
        "credentials": CREDENTIALS,
        "config": CONFIG.format(token=tmp_path / "token"),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(
            text, encoding="utf-8-sig", newline="\r" if name == "credentials" else "\r\n"
        )
    return keys.as_container() | {
        "AWS_CONFIG_FILE": tmp_path / "config",
        "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "credentials",
        "AWS_WEB_IDENTITY_TOKEN_FILE": tmp_path / "token",
        "AWS_ROLE_ARN": ROLE,
        "AWS_ENDPOINT_URL_STS": keys.origin,
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": keys.origin,
    }


NO_WEB_IDENTITY = {"AWS_WEB_IDENTITY_TOKEN_FILE": ""}
ONLY_INSTANCE = NO_WEB_IDENTITY | {"AWS_CONTAINER_CREDENTIALS_FULL_URI": ""}


@pytest.mark.parametrize(
    ("variables", "key", "origin"),
    [
        ({"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}, KEY_ID, "the variable"),
        ({"AWS_PROFILE": "base"}, KEY_ID, 'the AWS profile "base"'),
        ({"AWS_PROFILE": "chained"}, "ROLE", f'the role {ROLE}, by the AWS profile "chained"'),
        ({"AWS_PROFILE": "federated"}, "WEB", '"federated"'),
        ({"AWS_PROFILE": "hosted"}, "ROLE", '"hosted"'),
        ({}, "WEB", "by a web identity"),
        (NO_WEB_IDENTITY, "CONTAINER", "the container's agent"),
        (ONLY_INSTANCE, "INSTANCE", "the instance's role relay"),
    ],
)
def test_the_first_source_that_is_set_up_gives_the_keys_and_check_names_it(
    sqlite, sqs, everything, variables, key, origin
):
    report = sqlite.command("check", "--to", sqs.url(), env=everything | variables).stdout
    assert origin in re.search(r"ok +login +(.*)", report)[1]
    assert sqs.used_keys[-1].startswith(key)
    assert "s3cret" not in report


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"AWS_ACCESS_KEY_ID": KEY_ID}, "set AWS_SECRET_ACCESS_KEY"),
        ({"AWS_PROFILE": "quoted"}, "has quotes"),
        ({"AWS_PROFILE": "misspelt"}, "does not exist"),
        ({"AWS_PROFILE": "untrusted"}, "trust policy"),
        ({"AWS_PROFILE": "circle"}, "its own source"),
        ({"AWS_PROFILE": "sso"}, "uses sso_session"),
        ({"AWS_ROLE_ARN": ""}, "set AWS_ROLE_ARN"),
        (ONLY_INSTANCE | {"AWS_EC2_METADATA_DISABLED": "True"}, "found no AWS keys"),
    ],
)
def test_a_broken_source_is_named_and_never_passed_over(sqlite, sqs, everything, variables, cause):
    assert cause in sqlite.command("check", "--to", sqs.url(), env=everything | variables, expect=2).stdout
    assert not sqs.used_keys


def test_keys_are_renewed_under_load_before_they_expire_and_outlast_an_outage_of_their_source(
    sqlite, sqs, keys
):
    topic, keys.life, late = sqs.new_topic(), 4, []

    def refuse_expired(request):
        if time.time() > keys.expiries[re.search(r"Credential=(\w+)", request.headers["authorization"])[1]]:
            late.append(request)
            return sqs.error("ExpiredToken")

    sqs.intercept = refuse_expired
    with sqlite.relay(sqs.url(), *ONE_ATTEMPT, env=keys.as_container()) as relay:
        events = publish_until(
            relay, sqlite, topic, lambda: len(set(sqs.used_keys)) >= 3, "three sets of keys"
        )
        keys.stop()

        def has_stopped():
            events.extend(sqlite.publish(numbered(topic, 1)))
            return "sink unavailable" in relay.log()

        relay.wait_for(has_stopped, "the last keys to expire")
        keys.start()
        relay.wait_for(sqlite.has_counts, "the backlog to drain")
        assert "s3cret" not in relay.log()
    assert len(late) < len(sqs.sends()) / 4, "the keys were not renewed in time"
    assert_complete_and_ordered(events, ids(sqs, topic))


def test_the_token_for_msk_is_the_one_that_amazons_signer_makes(sqlite, brokers, sqs, keys):
    sent = bytearray()
    with Proxy(brokers("kafka").ports["LOGIN"]) as proxy:
        proxy.on_request = lambda link, data: sent.extend(data)
        url = f"kafka://127.0.0.1:{proxy.port}?sasl.mechanism=AWS_MSK_IAM&aws_region={REGION}"
        # This broker takes only JSON Web Tokens, so it reads the token and refuses it.
        sqlite.command("check", "--to", url, env=keys.as_container(), expect=None)

    def url_in(token):
        return base64.urlsafe_b64decode(token + "==").decode()

    class Issued(CredentialProvider):
        def load(self):
            return Credentials("CONTAINER0", *sqs.secrets["CONTAINER0"])

    ours = url_in(re.search(rb"auth=Bearer ([\w-]+)\x01", sent)[1].decode())
    with signing_at(query_of(ours)):
        theirs = url_in(
            MSKAuthTokenProvider.generate_auth_token_from_credentials_provider(REGION, Issued())[0]
        )
    assert ours.partition("?")[0] == theirs.partition("?")[0]
    assert query_of(ours) == query_of(theirs) | {"User-Agent": "outferry"}


@pytest.mark.parametrize(("name", "kind"), [("postgres", PostgresIamFront), ("mysql", MysqlIamFront)])
def test_each_connection_to_rds_gets_the_token_that_boto3_makes(request, stream, name, kind):
    outbox, secrets = request.getfixturevalue(name), {}
    with (
        KeyService(secrets, life=2) as keys,
        kind(outbox.server, secrets) as front,
        Proxy(front.port) as proxy,
    ):
        front.port = proxy.port
        direct = outbox.url
        url = outbox.server.url(outbox.database, port=proxy.port) + f"?aws_iam=true&aws_region={REGION}"
        assert "refused us" in outferry("status", "--db", url, expect=2).stderr

        outbox.url = url
        with outbox.relay(stream.url, env=keys.as_container()) as relay:
            outbox.url = direct
            stream.wait_for(relay, events := outbox.publish(numbered(stream.topic, 10)))
            keys.stop()
            relay.wait_for(lambda: time.time() > max(keys.expiries.values()), "the keys to expire")
            proxy.cut()
            relay.wait_for_log("trying again")
            secrets.clear()
            keys.life = 3600
            keys.start()
            stream.wait_for(relay, events + outbox.publish(numbered(stream.topic, 10, start=10)))
            assert "s3cret" not in relay.log() and "X-Amz" not in relay.log()
        assert len(set(front.used_keys)) > 1


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgres://app@127.0.0.1:1/shop?aws_iam=true", "needs a region"),
        ("postgres://app@127.0.0.1,127.0.0.2/shop?aws_iam=true", "needs one host"),
        ("postgres://app@db.invalid/shop?aws_iam=true&sslmode=prefer", "needs TLS"),
        ("mysql://app@db.invalid/shop?aws_iam=true&tls=off", "needs TLS"),
        (f"mysql://127.0.0.1:1/shop?aws_iam=true&aws_region={REGION}", "needs the database's user"),
    ],
)
def test_an_iam_login_that_cannot_work_is_refused_before_connecting(url, cause):
    assert cause in outferry("status", "--db", url, expect=2).stderr


def test_a_relay_with_no_cloud_sink_or_login_asks_no_cloud(postgres, stream, endpoint):
    decoy = Decoy()
    for number, to in enumerate((stream.url, endpoint.url())):
        postgres.publish(numbered(stream.topic, 5))
        postgres.run_once(to, "--pipeline", f"p{number}", env=decoy.variables | NO_VARIABLES)
    assert decoy.visits == 0
    postgres.command("check", "--to", f"sqs://{REGION}", env=decoy.variables | NO_VARIABLES, expect=1)
    assert decoy.visits > 0


def test_no_test_can_run_with_a_clouds_address_unset():
    with pytest.raises(AssertionError, match="GCE_METADATA_HOST"):
        environment_with({"GCE_METADATA_HOST": ""})
