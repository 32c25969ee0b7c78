"""Keeps every test away from the real clouds.

Importing this points each service, token and metadata address at a loopback server that only counts its
visitors. A test points those that it needs at servers of its own.
"""

import contextlib
import os
import socket
import threading
from urllib.parse import urlsplit

KEY_ID, SECRET_KEY = "AKIATESTTESTTESTTEST", "aws/s3cret+key"
URL_VARIABLES = ("AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT")
URL_VARIABLES += ("AZURE_AUTHORITY_HOST", "AZURE_POD_IDENTITY_AUTHORITY_HOST")
HOST_VARIABLES = ("GCE_METADATA_HOST", "PUBSUB_EMULATOR_HOST")


class Decoy:
    """Hangs up on everyone."""

    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.visits = 0
        address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.variables = dict.fromkeys(HOST_VARIABLES, address) | dict.fromkeys(
            URL_VARIABLES, f"http://{address}"
        )
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with contextlib.suppress(OSError):
            while True:
                visitor, _ = self._listener.accept()
                self.visits += 1
                visitor.close()


def environment_with(variables):
    """The environment for the program under test. Fails unless every cloud's addresses are on loopback."""
    environment = os.environ | {name: str(value) for name, value in (variables or {}).items()}
    for name in (*URL_VARIABLES, *HOST_VARIABLES):
        host = urlsplit("//" + environment.get(name, "").split("://")[-1]).hostname
        assert host in ("127.0.0.1", "localhost"), f"{name} must name a loopback server"
    return environment


for _name in list(os.environ):
    if _name.startswith(("AWS_", "AZURE_", "GOOGLE_", "GCE_", "IDENTITY_")):
        del os.environ[_name]
os.environ.update(Decoy().variables, AWS_ACCESS_KEY_ID=KEY_ID, AWS_SECRET_ACCESS_KEY=SECRET_KEY)
os.environ.update(
    dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CLOUDSDK_CONFIG"), "/nonexistent")
)
# Tests start programs while gRPC's threads run, and those programs do not use this process's gRPC.
os.environ.update(GRPC_ENABLE_FORK_SUPPORT="0", GRPC_VERBOSITY="NONE")
