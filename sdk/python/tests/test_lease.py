"""Lease expiry and cancellations at moments that only a fake node can choose."""

import asyncio
import threading
import unittest

import cain
from fake import Fake
from real import eventually


class Lease(unittest.IsolatedAsyncioTestCase):
    def hold(self, fake, op):
        """Keep an op's answer back until the returned event is set."""
        release = threading.Event()
        self.addCleanup(release.set)
        fake.on(op, lambda c: release.wait() and fake.allow(c))
        return release

    def test_expiry_is_seen_while_the_renewal_hangs(self):
        fake = Fake(self)
        self.hold(fake, "action.extend")
        with self.assertRaisesRegex(cain.Stopped, "LEASE_LAPSED"):
            with fake.agent.action("refund", "order:1", lease=1) as action:
                eventually(action.check)
        self.assertEqual(fake.statuses(), ["INTERRUPTED"])

    async def test_expiry_cancels_the_task_while_the_renewal_hangs(self):
        fake = Fake(self)
        self.hold(fake, "action.extend")
        with self.assertRaisesRegex(cain.Stopped, "LEASE_LAPSED"):
            async with asyncio.timeout(10), fake.agent.action("refund", "order:1", lease=1):
                await asyncio.Event().wait()
        self.assertEqual((fake.statuses(), asyncio.current_task().cancelling()), (["INTERRUPTED"], 0))

    async def test_cancelling_a_task_again_and_again_still_reports(self):
        for op, runs, status in [("invoke", [], "NOT_RUN"), ("outcome", [1], "SUCCEEDED")]:
            fake, ran = Fake(self), []
            release = self.hold(fake, op)

            @fake.agent.governed("refund", "order:1")
            async def refund():
                ran.append(1)

            task = asyncio.create_task(refund())
            await asyncio.to_thread(eventually, lambda: fake.sent(op))
            for _ in range(5):
                self.assertTrue(task.cancel())
                await asyncio.sleep(0)
            release.set()
            with self.assertRaises(asyncio.CancelledError):
                await task
            self.assertEqual((ran, fake.statuses()), (runs, [status]))
