"""The services that give AWS keys: STS, a container's agent and an instance's metadata, on one port."""

import time
from datetime import UTC, datetime

from harness.aws import signing_key_of, xml_error
from harness.brokers.webhook import Answer, Endpoint
from harness.tokens import form_of, json_answer

NO_VARIABLES = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
ROLE = "arn:aws:iam::123456789012:role/relay"
WEB_IDENTITY, AGENT_TOKEN = "web.identity.s3cret", "agent-s3cret"


class KeyService(Endpoint):
    """Adds the keys that it issues to `secrets`. A key's id starts with the way in which it was asked for."""

    def __init__(self, secrets, life=3600):
        super().__init__(self._respond)
        self._secrets, self.life = secrets, life
        self.expiries = {}  # by key id
        self.origin = f"http://127.0.0.1:{self.port}"

    def as_container(self):
        variables = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.origin}/agent"}
        return NO_VARIABLES | variables | {"AWS_CONTAINER_AUTHORIZATION_TOKEN": AGENT_TOKEN}

    def _issue(self, way):
        key_id = f"{way}{len(self.expiries)}"
        self._secrets[key_id] = (f"s3cret/{key_id}", f"session+s3cret/{key_id}=")
        self.expiries[key_id] = time.time() + self.life
        return key_id, *self._secrets[key_id], datetime.fromtimestamp(self.expiries[key_id], UTC).isoformat()

    def _as_json(self, way):
        names = ("AccessKeyId", "SecretAccessKey", "Token", "Expiration")
        return json_answer(**dict(zip(names, self._issue(way), strict=True)))

    def _respond(self, request):
        if request.path == "/agent":
            return (
                self._as_json("CONTAINER")
                if request.headers.get("authorization") == AGENT_TOKEN
                else Answer(401)
            )
        if (request.method, request.path) == ("PUT", "/latest/api/token"):
            return Answer(200, body=b"session")
        if request.path.startswith("/latest/meta-data/iam/security-credentials/"):
            if request.headers.get("x-aws-ec2-metadata-token") != "session":
                return Answer(401)
            return (
                self._as_json("INSTANCE") if request.path.endswith("/relay") else Answer(200, body=b"relay")
            )
        form = form_of(request)
        if form["Action"] == "AssumeRole":
            way = signing_key_of(request, self._secrets, "sts") and "ROLE"
        else:
            way = form["WebIdentityToken"] == WEB_IDENTITY and "WEB"
        if not way or form["RoleArn"] != ROLE:
            return xml_error("AccessDenied", "not trusted", 403)
        names = ("AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration")
        keys = "".join(
            f"<{name}>{value}</{name}>" for name, value in zip(names, self._issue(way), strict=True)
        )
        result = f"<{form['Action']}Result><Credentials>{keys}</Credentials></{form['Action']}Result>"
        return Answer(200, body=f"<Response>{result}</Response>".encode())
