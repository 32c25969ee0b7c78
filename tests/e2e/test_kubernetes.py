"""deploy/kubernetes.yaml, as far as it can be run without a cluster."""

import re
import shutil
import textwrap

from harness.certificates import Certificates
from harness.postgres import Postgres
from harness.process import ROOT
from harness.relay import outferry

MANIFEST = (ROOT / "deploy/kubernetes.yaml").read_text()


def test_its_image_is_the_one_that_the_manual_builds():
    built = re.search(r"docker build .*? -t (\S+)", (ROOT / "docs/install.md").read_text())[1]
    assert re.findall(r"image: (\S+)", MANIFEST) == [built]


def test_its_config_trusts_the_authority_that_it_mounts(tmp_path):
    source, file_name = re.search(r"kubectl create configmap (\S+) --from-file=(\S+?)=", MANIFEST).groups()
    volume = re.search(rf"- name: (\S+)\n +configMap: {{ name: {source} }}", MANIFEST)[1]
    mount = re.search(rf"name: {volume}, mountPath: (\S+),", MANIFEST)[1]
    config = textwrap.dedent(
        re.search(r"outferry.toml: \|\n(.*?)^---", MANIFEST, re.DOTALL | re.MULTILINE)[1]
    )
    user, host, database = re.search(r"postgres://(\w+):.*@(\S+?)/(\w+)", config).groups()
    config = config.replace(mount, str(tmp_path)).replace("0.0.0.0", "127.0.0.1")
    (tmp_path / "outferry.toml").write_text(re.sub(r"(?m)^to = .*", 'to = "stdout:"', config))

    certificates = Certificates(tmp_path / "tls", server_names=(host,))
    server = Postgres(ssl="on")
    server.settings["ssl_cert_file"] = server.write("server.pem", certificates.server_cert.read_bytes())
    server.settings["ssl_key_file"] = server.write("server.key", certificates.server_key.read_bytes())
    with server:
        server.sql(f"CREATE ROLE {user} LOGIN")
        server.sql(f"CREATE DATABASE {database} OWNER {user}")
        outferry("init", "--db", server.url(database, user))
        # libpq connects to this address, and still checks the certificate against the URL's host.
        pod = {"DB_PASSWORD": "unused", "PGHOSTADDR": "127.0.0.1", "PGPORT": str(server.port)}
        check = ("check", "--config", tmp_path / "outferry.toml")
        shutil.copy(certificates.ca, tmp_path / file_name)
        outferry(*check, env=pod)
        shutil.copy(certificates.wrong_ca, tmp_path / file_name)
        done = outferry(*check, env=pod, expect=None)
        assert done.returncode != 0
        assert "certificate" in done.stdout + done.stderr
