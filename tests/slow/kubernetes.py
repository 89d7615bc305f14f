"""A real Kubernetes API server and its etcd, on loopback."""

import secrets
import socket
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import requests

from tests.slow.processes import PATIENCE, installed, run, started

NAMESPACE = "default"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@dataclass
class Api:
    url: str
    certificate: Path
    token: str  # an administrator's

    def request(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {self.token}"}
        if method == "PATCH":
            headers["Content-Type"] = "application/merge-patch+json"
        with requests.Session() as session:
            session.trust_env = False  # No proxy.
            options = {"json": body, "headers": headers, "verify": str(self.certificate), "timeout": PATIENCE}
            return session.request(method, self.url + path, **options)

    def call(self, method, resource, body=None, version="v1"):
        """On a resource of the namespace. None if there is no such thing."""
        group = "apis" if "/" in version else "api"
        answer = self.request(method, f"/{group}/{version}/namespaces/{NAMESPACE}/{resource}", body)
        assert answer.ok or answer.status_code == 404, answer.text
        return answer.json() if answer.ok else None

    def create(self, thing):
        assert self.call("POST", f"{thing['kind'].lower()}s", thing, thing["apiVersion"])

    def is_ready(self):
        with suppress(OSError):  # It has not written its certificate, or does not listen yet.
            return all(self.request("GET", path).ok for path in ("/readyz", f"/api/v1/namespaces/{NAMESPACE}"))
        return False


@contextmanager
def running_api(folder):
    programs = installed(".venv-kubernetes")
    key, tokens = folder / "accounts.key", folder / "tokens.csv"
    run(["openssl", "genrsa", "-out", key, 2048], folder / "key.log")
    client, peer, port = free_ports(3)
    api = Api(f"https://127.0.0.1:{port}", folder / "certificates/apiserver.crt", secrets.token_hex())
    tokens.write_text(f"{api.token},tester,tester,system:masters\n")
    etcd = {
        "data-dir": folder / "etcd",
        "listen-client-urls": f"http://127.0.0.1:{client}",
        "advertise-client-urls": f"http://127.0.0.1:{client}",
        "listen-peer-urls": f"http://127.0.0.1:{peer}",
    }
    server = {
        "etcd-servers": etcd["listen-client-urls"],
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",  # The others refuse to advertise loopback.
        "feature-gates": "WatchList=false",  # It needs a later etcd than conda-forge has.
        "secure-port": port,
        "cert-dir": api.certificate.parent,
        "token-auth-file": tokens,
        "authorization-mode": "RBAC",
        "service-account-issuer": api.url,
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
        "service-cluster-ip-range": "10.0.0.0/24",  # Spark's only service has no address.
    }

    def start(program, flags):
        command = [programs / program, *(f"--{name}={value}" for name, value in flags.items())]
        return started(command, folder / f"{Path(program).name}.log")

    with start("etcd/bin/etcd", etcd) as store:
        store.says("ready to serve client requests")
        with start("server/bin/kube-apiserver", server) as serving:
            serving.until(api.is_ready)
            yield api
