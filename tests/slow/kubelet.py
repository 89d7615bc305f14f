"""A stand-in for the kubelet. It runs each pod as a process on loopback, with no container and no limits."""

import re
from contextlib import ExitStack
from datetime import UTC, datetime

from tests.slow.processes import environment, kill, started

ADDRESS = "127.0.0.1"


class Kubelet(ExitStack):
    """`entry_point` stands for the image's. Call `sync` again and again; leaving the block ends every pod."""

    def __init__(self, api, entry_point, folder):
        super().__init__()
        self._api, self._entry_point, self._folder = api, entry_point, folder
        self._hosts = folder / "hosts"  # the pods' name service
        self._running = set()
        self.pods = {}  # by name, each as it was started
        self.processes = {}

    def sync(self):
        pods = {pod["metadata"]["name"]: pod for pod in self._api.call("GET", "pods")["items"]}
        self._name_services()
        for name in pods.keys() - self.pods.keys():
            self._start(name, pods[name])
        for name in list(self._running):
            process = self.processes[name].process
            if name not in pods:
                kill(process)
                self._running.remove(name)
            elif (code := process.poll()) is not None:
                self._report(name, "Failed" if code else "Succeeded", {"terminated": {"exitCode": code}})
                self._running.remove(name)

    def _name_services(self):
        services = (service["metadata"] for service in self._api.call("GET", "services")["items"])
        names = ["localhost", *(f"{service['name']}.{service['namespace']}.svc" for service in services)]
        draft = self._hosts.with_suffix(".new")
        draft.write_text(f"{ADDRESS} {' '.join(names)}\n")
        draft.replace(self._hosts)

    def _start(self, name, pod):
        (container,) = pod["spec"]["containers"]
        root = self._folder / name
        if not self._mount(pod, container, root):
            return
        mounts = re.compile("|".join(f"^{re.escape(mount['mountPath'])}" for mount in container["volumeMounts"]))

        def moved(text):
            return mounts.sub(lambda found: f"{root}{found[0]}", text)

        fields = {"status.podIP": ADDRESS, "metadata.name": name}
        variables = {
            one["name"]: fields[one["valueFrom"]["fieldRef"]["fieldPath"]]
            if "valueFrom" in one
            else one.get("value", "")
            for one in container["env"]
        }
        env = environment(JAVA_TOOL_OPTIONS=f"-Djdk.net.hosts.file={self._hosts}", KUBECONFIG=root / "none")
        env |= {key: moved(value) for key, value in variables.items()}
        command = [*self._entry_point, *map(moved, container["args"])]
        self.pods[name] = pod
        self.processes[name] = self.enter_context(started(command, root / "log", env))
        self._running.add(name)
        self._report(name, "Running", {"running": {"startedAt": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}})

    def _mount(self, pod, container, root):
        """Make the volumes below `root`. False if a config map is missing: Spark makes the driver's after its pod."""
        volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
        for mount in container["volumeMounts"]:
            folder = root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True, exist_ok=True)
            if source := volumes[mount["name"]].get("configMap"):
                if not (found := self._api.call("GET", f"configmaps/{source['name']}")):
                    return False
                for file, text in found.get("data", {}).items():
                    (folder / file).write_text(text)
        return True

    def _report(self, name, phase, state):
        (container,) = self.pods[name]["spec"]["containers"]
        about = {"name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0}
        statuses = [about | {"ready": phase == "Running", "state": state}]
        status = {"phase": phase, "podIP": ADDRESS, "containerStatuses": statuses}
        status["conditions"] = [{"type": "Ready", "status": str(phase == "Running")}]
        self._api.call("PATCH", f"pods/{name}/status", {"status": status})
