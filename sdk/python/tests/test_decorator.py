import contextlib
import inspect
import unittest

import cain
from fake import Fake


def generator():
    yield


async def async_generator():
    yield


async def coroutine():
    pass


class Decorator(unittest.TestCase):
    def setUp(self):
        self.fake = Fake(self)
        self.governed = self.fake.agent.governed("refund", "order:1")

    def test_generators_cannot_be_decorated(self):
        for function in (generator, async_generator, contextlib.contextmanager(generator)):
            self.assertRaisesRegex(TypeError, "cannot be a generator", self.governed, function)

    def test_work_that_would_run_later_is_not_returned(self):
        for function in (generator, async_generator, coroutine):
            self.assertRaisesRegex(TypeError, "after the action had ended", self.governed(lambda: function()))

    def test_mistakes_are_found_before_anything_is_sent(self):
        agent = self.fake.agent
        self.assertRaises(TypeError, self.governed(lambda order: None))
        self.assertRaisesRegex(
            TypeError, "'ordr'", agent.governed("refund", lambda ordr: ""), lambda order: 0
        )
        for error, options in [
            (ValueError, {"cost": {"token": 1}}),
            (ValueError, {"cost": {"tokens": 1.5}}),
            (ValueError, {"cost": {"tokens": -1}}),
            (ValueError, {"lease": 0}),
            (ValueError, {"wait": float("nan")}),
            (ValueError, {"input": "\ud800"}),
            (TypeError, {"input": b"bytes"}),
            (TypeError, {"on_wait": coroutine}),
            (TypeError, {"data": "customer"}),
            (cain.Refused, {"input": "x" * (4 << 20) + "x"}),
            (cain.Refused, {"context": {"note": "x" * (256 << 10)}}),
        ]:
            with self.assertRaises(error), agent.action("refund", "order:1", **options):
                self.fail("the body ran")
        self.assertEqual(self.fake.bodies, [])

    def test_methods_keep_their_signature_and_get_defaults(self):
        class Shop:
            scheme = "order"

            @self.fake.agent.governed("refund", lambda self, order: f"{self.scheme}:{order}")
            def refund(self, amount, order=7):
                return cain.current_action()

        action = Shop().refund(5)
        self.assertIn(b'"order:7"', self.fake.sent("invoke")[0])
        self.assertEqual(str(inspect.signature(Shop().refund)), "(amount, order=7)")
        self.assertRaises(RuntimeError, cain.current_action)
        self.assertRaisesRegex(cain.Stopped, "ACTION_ENDED", action.check)
        self.assertRaises(RuntimeError, action.add_cost, tokens=1)
