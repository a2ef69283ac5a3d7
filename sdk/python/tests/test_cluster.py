"""Against three real nodes, over TLS."""

import asyncio
import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cain
from real import REPOSITORY, Mission, eventually, shared


def run(agent, resource="order:1", action_class="refund", **options):
    """Return "OK" if the body ran, or the refusal's code."""
    try:
        with agent.action(action_class, resource, **options):
            return "OK"
    except cain.Refused as refusal:
        return refusal.code


def folder(test):
    return Path(test.enterContext(tempfile.TemporaryDirectory())).resolve()


class Actions(unittest.TestCase):
    def test_an_overdraft_stops_the_mission(self):
        mission = Mission(self, budget={"max_tokens": 100})
        self.assertGreaterEqual(mission.agent.rules(), 2)
        with mission.agent.action("refund", "order:1") as action:
            action.add_cost(tokens=101)
        with self.assertRaises(cain.Refused) as caught, mission.agent.action("refund", "order:2"):
            self.fail("it ran")
        refusal = caught.exception
        self.assertEqual((refusal.code, refusal.details["cause"]), ("BUDGET_EXHAUSTED", "OVERDRAWN"))

    def test_outcomes_and_real_costs(self):
        mission = Mission(self)

        @mission.agent.governed("refund", lambda order: f"order:{order}", cost={"tokens": 10})
        def refund(order, error=None):
            cain.current_action().add_cost(tokens=20)
            cain.current_action().add_cost(tokens=5)
            time.sleep(0.05)
            if error:
                raise error
            return order

        self.assertEqual(refund(1), 1)
        self.assertRaises(KeyError, refund, 2, KeyError())
        self.assertRaises(KeyboardInterrupt, refund, 3, KeyboardInterrupt())
        self.assertEqual(mission.statuses(), ["SUCCEEDED", "FAILED", "INTERRUPTED"])
        self.assertEqual((mission.used("max_tokens"), mission.used("max_failures")), (75, 1))
        self.assertGreaterEqual(mission.used("max_runtime_ms"), 150)

    def test_refusals(self):
        mission = Mission(self, budget={"max_tokens": 100})
        self.assertEqual(run(mission.agent, "ticket:1"), "OUT_OF_SCOPE")
        self.assertEqual(run(mission.agent, "order:.."), "MALFORMED")
        self.assertEqual(run(mission.agent, input='é😀\u2028"\x7f\0', context={"😀": "<", "ﬁ": "&"}), "OK")
        with self.assertRaisesRegex(cain.Refused, "BUDGET_EXHAUSTED: .*max_tokens") as caught:
            with mission.agent.action("refund", "order:1", cost={"tokens": 101}):
                self.fail("the body ran")
        self.assertEqual(caught.exception.details["requested"], 101)

    def test_no_spelling_of_a_path_leaves_the_scope(self):
        root = folder(self)
        (root / "app").mkdir()
        (root / "keys").mkdir()
        (root / "app/out").symlink_to("../keys")
        agent = Mission(self, resource_scope=[f"{root}/app/**"]).agent
        paths = ["app/../keys/k", "app/out/new.txt", "app2/x", "./app//x"]
        resources = [cain.file_resource(f"{root}/{path}") for path in paths]
        self.assertEqual(
            [run(agent, r, "file.write", input="") for r in resources], ["OUT_OF_SCOPE"] * 3 + ["OK"]
        )
        self.assertEqual(resources[3], f"file:{root}/app/x")

    def test_approvals(self):
        mission = Mission(self, required_approvals=["class:refund"])

        def answer(*how):
            return lambda pending: mission.cluster.ctl("approvals", *how, pending.details["request_id"])

        with self.assertRaises(cain.ApprovalPending) as caught, self.assertLogs("cain", "WARNING"):
            with mission.agent.action("refund", "order:1", wait=0.7):
                self.fail("the body ran")
        self.assertEqual(caught.exception.details["approvers"], ["alice"])
        self.assertEqual(run(mission.agent, on_wait=answer("approve", "--yes")), "OK")
        self.assertEqual(run(mission.agent, wait=0), "APPROVAL_REQUIRED")
        self.assertEqual(run(mission.agent, on_wait=answer("reject")), "APPROVAL_REJECTED")
        self.assertEqual(
            run(mission.agent, "order:2", on_wait=lambda _: mission.cancel()), "MISSION_CANCELLED"
        )

    def test_the_lease_is_kept_until_the_mission_is_cancelled(self):
        mission = Mission(self)
        with mission.agent.action("refund", "order:1", lease=2) as action:
            eventually(lambda: len(mission.records("LEASE")) >= 4)
            action.check()
            mission.cancel()
            eventually(lambda: action.stopped)
            self.assertRaisesRegex(cain.Stopped, "MISSION_CANCELLED", action.check)
        self.assertEqual(mission.statuses(), ["INTERRUPTED"])

    def test_a_node_outside_the_profiles_ca_gets_nothing(self):
        mission, other = Mission(self), folder(self)
        shared().ctl(
            "cluster", "init", "--tls", "--dir", other, *(f"--node=n{i}=127.0.0.1:{i}00" for i in "123")
        )
        copy = folder(self)
        mission.agent.delegate("sub").save(copy)
        shutil.copy(other / json.loads((other / "profile.json").read_text())["ca"], copy / "ca.pem")
        with cain.Client(mission.id, profile=copy, identity="sub", timeout=1) as agent:
            self.assertRaisesRegex(cain.Unavailable, "CERTIFICATE_VERIFY_FAILED", run, agent)


class Async(unittest.IsolatedAsyncioTestCase):
    async def started(self, mission):
        running = asyncio.Event()

        @mission.agent.governed("refund", "order:1", lease=3600)
        async def forever():
            running.set()
            await asyncio.sleep(20)

        task = asyncio.create_task(forever())
        await asyncio.wait_for(running.wait(), 20)
        return task

    async def test_a_stop_cancels_the_body(self):
        mission = await asyncio.to_thread(Mission, self)
        task = await self.started(mission)
        await asyncio.to_thread(mission.cancel)
        with self.assertRaisesRegex(cain.Stopped, "MISSION_CANCELLED"):
            await task
        self.assertEqual(mission.statuses(), ["INTERRUPTED"])

    async def test_a_cancelled_task_reports(self):
        mission = await asyncio.to_thread(Mission, self)
        task = await self.started(mission)
        task.cancel()
        with self.assertRaises(asyncio.CancelledError):
            await task
        self.assertEqual((mission.statuses(), mission.used("max_concurrency")), (["INTERRUPTED"], 0))

    async def test_waits_for_approval_leave_the_loop_free_and_can_be_cancelled(self):
        mission, waiting = await asyncio.to_thread(Mission, self, required_approvals=["*"]), asyncio.Queue()

        @mission.agent.governed("refund", lambda order: f"order:{order}", on_wait=waiting.put_nowait, wait=20)
        async def refund(order):
            return order

        tasks = []
        for order in (1, 2):
            tasks.append(asyncio.create_task(refund(order)))
            request = (await asyncio.wait_for(waiting.get(), 20)).details["request_id"]
        tasks[0].cancel()
        await asyncio.to_thread(mission.cluster.ctl, "approvals", "approve", request, "--yes")
        self.assertEqual(await tasks[1], 2)
        self.assertTrue(tasks[0].cancelled())
        self.assertEqual(mission.statuses(), ["SUCCEEDED"])


class Delegation(unittest.TestCase):
    def test_a_delegate_is_narrower_and_ends_with_its_block(self):
        mission = Mission(self)
        with self.assertRaisesRegex(cain.Refused, "DELEGATION_TOO_WIDE"):
            mission.agent.delegate("wide", scope=["ticket:*"])
        with mission.agent.delegate("nothing", scope=[]) as sub:
            self.assertEqual(run(sub), "OUT_OF_SCOPE")
        with mission.agent.delegate(
            "sub", scope=["order:1*"], budget={"max_actions": 1}, valid_for=60
        ) as sub:
            self.assertEqual(
                [run(sub, "order:2"), run(sub), run(sub)], ["OUT_OF_SCOPE", "OK", "BUDGET_EXHAUSTED"]
            )
        self.assertEqual(run(sub), "DELEGATION_ENDED")
        self.assertEqual(mission.used("max_actions"), 1)

    def test_leaving_the_block_of_a_cancelled_mission_is_no_error(self):
        mission = Mission(self)
        with mission.agent.delegate("sub") as sub:
            mission.cancel()
        self.assertIn(run(sub), ("MISSION_CANCELLED", "DELEGATION_ENDED"))

    def test_revoking_stops_a_running_action(self):
        mission = Mission(self)
        with mission.agent.delegate("sub") as sub, sub.delegate("below") as below:
            with self.assertRaisesRegex(cain.Stopped, "DELEGATION_ENDED"):
                with below.action("refund", "order:1", lease=3600) as action:
                    mission.agent.revoke("sub")
                    eventually(action.check)
        self.assertEqual(mission.statuses(), ["INTERRUPTED"])

    def test_a_saved_profile_has_one_key_and_suits_cainctl(self):
        mission, saved = Mission(self), folder(self) / "sub"
        with mission.agent.delegate("sub") as sub:
            self.assertRaises(FileExistsError, sub.save, mission.cluster.profile)
            sub.save(saved)
            files = {
                str(f.relative_to(saved)): f.stat().st_mode & 0o777 for f in saved.rglob("*") if f.is_file()
            }
            self.assertEqual(
                files, dict.fromkeys(["profile.json", "trust.json", "ca.pem", "keys/sub"], 0o600)
            )
            mission.cluster.ctl("--profile", saved, "--as", "sub", "mission", "show", mission.id)

    def test_the_example(self):
        cluster, example = shared(), folder(self) / "example"
        shutil.copytree(REPOSITORY / "examples/python-agent", example, ignore=shutil.ignore_patterns("out"))
        cluster.ctl("mission", "apply", "--yes", example / "mission.yaml")
        for _ in range(2):
            command = [sys.executable, example / "agent.py"]
            done = subprocess.run(command, env=cluster.env, capture_output=True, text=True, timeout=60)
            self.assertEqual((done.returncode, done.stderr), (0, ""))
            self.assertIn(f"$ python agent.py\n{done.stdout}$ ", (example / "README.md").read_text())
        index = "101: The export button does nothing in Firefox.\n102: Invoices show the wrong currency.\n"
        self.assertEqual((example / "out/index.txt").read_text(), index)


class LeaderKill(unittest.TestCase):
    def test_charges_equal_the_bodies_that_ran(self):
        mission, ran, done = Mission(self), [], threading.Event()
        cluster, action = mission.cluster, {"resource": "order:1", "cost": {"tokens": 7}}

        def in_thread():
            while not done.is_set():
                with mission.agent.action("refund", **action) as running:
                    ran.append(running)

        async def in_task():
            while not done.is_set():
                async with mission.agent.action("refund", **action) as running:
                    ran.append(running)

        async def tasks():
            await asyncio.gather(*(in_task() for _ in range(4)))

        def advance():
            goal = len(ran) + 100
            eventually(lambda: len(ran) >= goal or any(worker.done() for worker in workers))

        with ThreadPoolExecutor(5) as pool, mission.agent.action("refund", **action) as spanning:
            workers = [pool.submit(in_thread) for _ in range(4)] + [pool.submit(asyncio.run, tasks())]
            try:
                for _ in range(2):
                    advance()
                    leader = eventually(cluster.leader)
                    cluster.kill(leader)
                    advance()
                    self.assertNotEqual(eventually(cluster.leader), leader)
                    cluster.start(leader)
            finally:
                done.set()
            for worker in workers:
                worker.result()
            spanning.check()
        ran.append(spanning)
        self.assertEqual(len({running.id for running in ran}), len(ran))
        self.assertEqual([running.report_error for running in ran if running.report_error], [])
        self.assertEqual((mission.used("max_actions"), mission.used("max_tokens")), (len(ran), 7 * len(ran)))
        self.assertEqual(mission.read(f"actions?mission={mission.id}")["items"], [])
