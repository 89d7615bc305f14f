"""Separate hosts on one machine: Linux namespaces, each with its own name, address and disk.

Their network has no route to anywhere else, and it vanishes with their processes.
"""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.slow.processes import started

ADDRESSES = {"master": "10.77.0.1", "worker-1": "10.77.0.2", "worker-2": "10.77.0.3"}
_KINDS = ["--net", "--mount", "--uts"]
_FIRST = ["unshare", "--map-root-user", *_KINDS]  # In a user namespace of its own, so it needs no real root.


@dataclass
class Host:
    name: str
    pid: int  # of the idle process that keeps its namespaces alive
    disk: Path  # where the tests find what the host sees at `Network.disk`

    def command(self, *command):
        return ["nsenter", f"--target={self.pid}", "--user", "--preserve-credentials", *_KINDS, "--wd=.", *command]

    def run(self, *command):
        subprocess.run(self.command(*map(str, command)), check=True)


@dataclass
class Network:
    hosts: dict[str, Host]
    disk: Path  # one path, but another folder on each host


def require_namespaces():
    probe = [*_FIRST, "ip", "link", "add", "name", "lan", "type", "bridge"]
    try:
        subprocess.run(probe, check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        why = f"separate hosts need Linux namespaces, unshare and ip: {getattr(error, 'stderr', None) or error}"
        (pytest.fail if os.environ.get("HARTM_REQUIRE_HOSTS") else pytest.skip)(why)


@contextmanager
def network(folder):
    require_namespaces()
    names = folder / "hosts"
    names.write_text("127.0.0.1 localhost\n" + "".join(f"{address} {name}\n" for name, address in ADDRESSES.items()))
    disk = folder / "disk"
    disk.mkdir()
    with ExitStack() as stack:
        hosts = {}
        for name in ADDRESSES:
            unshare = hosts["master"].command("unshare", *_KINDS) if hosts else _FIRST
            idle = started([*unshare, "sh", "-c", "echo ready; exec sleep infinity"], folder / f"{name}-idle.log")
            keeper = stack.enter_context(idle)
            keeper.says("ready")
            hosts[name] = Host(name, keeper.process.pid, folder / f"{name}-disk")

        master = hosts["master"]
        master.run("ip", "link", "add", "name", "lan", "type", "bridge")
        for host in hosts.values():
            if host is not master:
                master.run("ip", "link", "add", "name", host.name, "type", "veth", "peer", "lan", "netns", host.pid)
                master.run("ip", "link", "set", "dev", host.name, "master", "lan", "up")
            host.run("ip", "address", "add", f"{ADDRESSES[host.name]}/24", "dev", "lan")
            for device in ("lo", "lan"):
                host.run("ip", "link", "set", "dev", device, "up")
            host.run("hostname", host.name)
            host.disk.mkdir()
            host.run("mount", "--bind", host.disk, disk)
            host.run("mount", "--bind", names, "/etc/hosts")
        yield Network(hosts, disk)
