"""Three cainnode processes on loopback, shared by all the tests that need a cluster."""

import atexit
import contextlib
import functools
import itertools
import json
import os
import random
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import cain

REPOSITORY = Path(__file__).resolve().parents[3]
_missions = itertools.count(1)


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError("the condition never became true")
        time.sleep(0.02)
    return value


@functools.cache
def shared():
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    return Cluster(stack)


def reserve_ports(stack, count):
    """As the Go tests do, hold the UDP ports of the same numbers."""
    for _ in range(100):
        first = random.randrange(12000, 30000 - count)
        with contextlib.suppress(OSError), contextlib.ExitStack() as held:
            for port in range(first, first + count):
                held.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
                socket.create_server(("127.0.0.1", port)).close()
            stack.push(held.pop_all())
            return first
    raise AssertionError("found no free ports")


class Cluster:
    def __init__(self, stack):
        self.stack = stack
        self.bin = Path(os.environ["CAIN_BIN"]).resolve()
        self.home = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        self.profile = self.home / "cluster"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "CAIN_PROFILE": str(self.profile / "profile.json"),
        }
        port = reserve_ports(stack, 6)
        nodes = [f"--node=n{i + 1}=127.0.0.1:{port + 2 * i}" for i in range(3)]
        self.ctl("cluster", "init", "--tls", "--dir", self.profile, *nodes)
        self.nodes = {}
        for node in ("n1", "n2", "n3"):
            self.start(node)
        eventually(self.leader)
        self.ctl("tenant", "create")
        for role in ("authority", "planner", "agent"):
            self.ctl("identity", "add", role, "--role", role)
        self.ctl("identity", "add", "alice", "--role", "human")

    def start(self, node):
        config = self.profile / node / "node.yaml"
        command = [self.bin / "cainnode", "run", "--config", config, "--log-level", "off"]
        self.nodes[node] = self.stack.enter_context(subprocess.Popen(command, env=self.env))
        self.stack.callback(self.nodes[node].kill)

    def kill(self, node):
        self.nodes[node].kill()
        self.nodes[node].wait()

    def leader(self):
        with contextlib.suppress(AssertionError):
            return self.ctl("cluster", "status").get("leader")

    def ctl(self, *args):
        command = [self.bin / "cainctl", "--json", *args]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=60)
        if done.returncode:
            raise AssertionError(f"cainctl {args}: {done.stdout}{done.stderr}")
        return json.loads(done.stdout)


class Mission:
    """A mission of one test's own, with a client for its agent."""

    def __init__(self, test, budget=(), **fields):
        self.cluster, self.id = shared(), f"m{next(_missions)}"
        contract = {
            "mission_id": self.id,
            "principal": "alice",
            "participating_agents": ["agent"],
            "allowed_action_classes": ["refund", "file.write"],
            "resource_scope": ["order:*"],
            "budget": {
                "max_actions": "unlimited",
                "max_irreversible_actions": "unlimited",
                "max_concurrency": 64,
                "max_delegations": 4,
                "max_delegation_depth": 2,
                **dict(budget),
            },
            **fields,
        }
        file = self.cluster.home / f"{self.id}.yaml"
        file.write_text("".join(f"{name}: {json.dumps(value)}\n" for name, value in contract.items()))
        self.cluster.ctl("mission", "apply", "--yes", file)
        self.agent = test.enterContext(cain.Client(self.id, profile=self.cluster.profile))

    def read(self, view):
        return self.agent._cluster.read(view)

    def used(self, budget):
        return self.read(f"missions/{self.id}")["budget"][budget]["used"]

    def records(self, kind):
        return [item["record"] for item in self.read(f"journal?mission={self.id}&kind={kind}")["items"]]

    def statuses(self):
        return [record["command"]["body"]["args"]["status"] for record in self.records("OUTCOME")]

    def cancel(self):
        self.cluster.ctl("mission", "cancel", self.id, "--yes")
