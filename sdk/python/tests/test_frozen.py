import json
import socket
import threading
import unittest
from unittest import mock

import cain
from fake import Fake, refusal, replay
from test_failover import run


class Frozen(unittest.TestCase):
    def setUp(self):
        # No attempt is given up, so only a second attempt beside it can succeed.
        self.enterContext(mock.patch("cain._cluster._ATTEMPT_SECONDS", 3600))
        self.fake = Fake(self)
        self.state = self.fake.folder / "client-state.json"

    def frozen(self):
        """A node as SIGSTOP leaves it: the system accepts connections, and nothing answers."""
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    def client(self, *endpoints, timeout=10):
        self.fake.write_profile(endpoints=endpoints)
        return self.enterContext(cain.Client("m", profile=self.fake.folder, timeout=timeout))

    def test_frozen_nodes_are_overtaken_and_the_good_one_is_remembered(self):
        endpoints = self.frozen(), self.frozen(), self.fake.urls[0], self.frozen()
        self.assertEqual(self.client(*endpoints).rules(), 1)
        self.state.write_text('{"cluster": "fake", "endpoint": "http://elsewhere", "later": [1]}')
        self.assertEqual(run(self.client(*endpoints)), "a2")
        self.assertEqual(len(self.fake.sent("invoke")), 1)
        saved = {"cluster": "fake", "endpoint": self.fake.urls[0], "later": [1]}
        self.assertEqual(json.loads(self.state.read_text()), json.loads(self.state.read_text()) | saved)
        with mock.patch("cain._failover._PROBE_DELAY", 3600):
            inode = self.state.stat().st_ino
            self.assertEqual(self.client(*endpoints).rules(), 1)
            self.assertEqual(self.state.stat().st_ino, inode)
            self.assertEqual(run(self.client(*endpoints)), "a2")

    def test_a_state_file_that_cannot_be_used_is_ignored(self):
        for text in ("", "[]", '{"cluster": "fake", "endpoint": {}}'):
            self.state.write_text(text)
            self.assertEqual(run(self.client(*self.fake.urls)), "a2")
            self.assertIn("checkpoint", json.loads(self.state.read_text()))
        self.state.unlink()
        self.state.mkdir()
        self.assertEqual(run(self.client(self.frozen(), self.fake.urls[0])), "a2")
        self.assertEqual(list(self.fake.folder.glob(".*")), [])

    def test_a_slow_node_gets_no_competition(self):
        def slow(command):
            for _ in range(1000):
                if self.fake.paths.count("/readyz") >= 3:
                    return self.fake.allow(command)
                threading.Event().wait(0.01)

        self.fake.on("invoke", slow)
        self.assertEqual(run(self.fake.agent), "a2")
        self.assertEqual(len(self.fake.sent("invoke")), 1)

    def test_a_copy_at_a_frozen_node_leaves_the_outcome_unknown(self):
        for code in ("UNAVAILABLE", "UNKNOWN_KEY"):
            self.state.unlink(missing_ok=True)
            self.fake.answer = lambda c: refusal(code)
            agent = self.client(self.frozen(), self.fake.urls[0], timeout=0.6)
            self.assertRaises(cain.OutcomeUnknown, run, agent)

    def test_two_copies_give_one_answer(self):
        allow = self.fake.allow
        for early, late, want in (
            (lambda c: replay(allow(c)), allow, None),
            (lambda c: allow(c, code="KEY_RETIRED"), allow, None),
            (lambda c: refusal("UNKNOWN_KEY"), allow, None),
            (lambda c: refusal("UNKNOWN_KEY"), lambda c: None, "OUTCOME_UNKNOWN"),
            (lambda c: refusal("UNKNOWN_KEY"), lambda c: refusal("UNAVAILABLE"), "UNKNOWN_KEY"),
        ):
            answered = threading.Event()

            def first(command):
                answered.wait(10)
                return late(command)

            def second(command):
                threading.Timer(0.03, answered.set).start()  # The result is the same in either order.
                return early(command)

            self.state.unlink(missing_ok=True)
            self.fake.on("invoke", first, second)
            with mock.patch("cain._failover._Watch.stand_in", lambda watch, others: others[0]):
                agent = self.client(*self.fake.urls)
                if want:
                    self.assertRaisesRegex(cain.Error, f"^{want}", run, agent)
                else:
                    self.assertEqual(run(agent), "a2")
            self.assertEqual(*self.fake.sent("invoke")[-2:])
