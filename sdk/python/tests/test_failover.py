import os
import pickle
import socket
import threading
import unittest
from unittest import mock

import cain
from fake import Fake, refusal, replay


def run(agent):
    with agent.action("refund", "order:1") as action:
        return action.id


class Rules(unittest.TestCase):
    def test_a_node_that_reports_no_version_follows_the_first(self):
        fake = Fake(self)
        self.assertEqual(fake.agent.rules(), 1)
        self.assertEqual(fake.paths, ["/fabric/tenant"])

    def test_a_version_that_is_not_a_number(self):
        agent = Fake(self).agent
        with mock.patch.object(agent._cluster, "read", return_value={"rules": "2"}):
            self.assertRaises(cain.Unavailable, agent.rules)


class Failover(unittest.TestCase):
    def test_the_same_bytes_are_sent_until_the_first_reply_is_seen(self):
        fake = Fake(self)
        fake.on(
            "invoke",
            lambda c: refusal("OUTCOME_UNKNOWN"),
            lambda c: None,
            lambda c: (502, {}, b"<html>"),
            lambda c: refusal("UNAVAILABLE"),
            lambda c: replay(fake.allow(c)),
        )
        self.assertEqual(run(fake.agent), "a2")
        self.assertEqual(fake.sent("invoke"), fake.sent("invoke")[:1] * 5)

    def test_a_node_that_hangs_is_skipped(self):
        fake, never = Fake(self), threading.Event()
        self.addCleanup(never.set)
        fake.on("invoke", lambda c: never.wait(), lambda c: replay(fake.allow(c)))
        with mock.patch("cain._cluster._ATTEMPT_SECONDS", 0.2):
            self.assertEqual(run(fake.agent), "a2")
        self.assertEqual(len(set(fake.sent("invoke"))), 1)

    def test_a_later_refusal_does_not_settle_a_lost_reply(self):
        fake = Fake(self)
        for later in (lambda c: refusal("COMMAND_EXPIRED"), lambda c: fake.allow(c, code="KEY_RETIRED")):
            fake.on("invoke", lambda c: None, later)
            self.assertRaises(cain.OutcomeUnknown, run, fake.agent)

    def test_entering_again_settles_an_unknown_outcome(self):
        fake = Fake(self)
        expired = refusal("COMMAND_EXPIRED")
        fake.on(
            "invoke", lambda c: None, lambda c: expired, lambda c: expired, lambda c: replay(fake.allow(c))
        )
        action = fake.agent.action("refund", "order:1")
        for _ in range(2):
            self.assertRaises(cain.OutcomeUnknown, action.__enter__)
        with action:
            pass
        self.assertRaisesRegex(RuntimeError, "runs once", action.__enter__)
        self.assertEqual(len(set(fake.sent("invoke"))), 1)

    def test_a_stale_authorization_is_confirmed_before_the_body_runs(self):
        fake = Fake(self)
        fake.on("action.extend", lambda c: fake.allow(c, code="MISSION_CANCELLED"))
        with mock.patch("cain._lease._STALE_SECONDS", 0), self.assertRaises(cain.Stopped) as caught:
            run(fake.agent)
        self.assertEqual((caught.exception.code, fake.statuses()), ("MISSION_CANCELLED", ["NOT_RUN"]))

    def test_an_outcome_that_was_rate_limited_is_sent_again(self):
        fake = Fake(self)
        fake.on("outcome", lambda c: refusal("RATE_LIMITED"), lambda c: refusal("RATE_LIMITED"), fake.allow)
        run(fake.agent)
        self.assertEqual((fake.statuses(), len(set(fake.sent("outcome")))), (["SUCCEEDED"] * 3, 1))

    def test_what_was_certainly_not_applied_is_unavailable(self):
        fake = Fake(self, timeout=0.5)
        for code in ("UNAVAILABLE", "RATE_LIMITED"):
            fake.answer = lambda c: refusal(code)
            self.assertRaisesRegex(cain.Unavailable, f"^{code}", run, fake.agent)
        for server in fake.servers:
            server.shutdown()
            server.server_close()
        for connection in set(fake.connections):
            connection.shutdown(socket.SHUT_RDWR)
        self.assertRaisesRegex(cain.Unavailable, "refused", run, fake.agent)

    def test_an_unknown_code_is_a_refusal_with_a_sanitized_message(self):
        fake = Fake(self)
        fake.answer = lambda c: {
            "code": "NEW_RULE",
            "message": "a\x1b[2Jb\n",
            "details": {"x": 1},
            "new": 1.5,
        }
        with self.assertRaises(cain.Refused) as caught:
            run(fake.agent)
        copy = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((str(copy), copy.details), ("NEW_RULE: a [2Jb ", {"x": 1}))

    def test_redirects_and_proxies_are_not_used(self):
        fake, other = Fake(self), Fake(self)
        fake.on("invoke", lambda c: (307, {"Location": other.urls[0] + "/fabric/commands"}, b""), fake.allow)
        with mock.patch.dict(os.environ, http_proxy=other.urls[0], no_proxy=""):
            self.assertEqual(run(self.enterContext(cain.Client("m", profile=fake.folder))), "a2")
        self.assertEqual(other.paths, [])

    def test_connections_are_reused_but_not_by_a_forked_child(self):
        fake = Fake(self)
        for name in ("a", "b", "c"):
            fake.agent.revoke(name)
        self.assertEqual(len(set(fake.connections)), 1)
        with mock.patch("os.getpid", return_value=os.getpid() + 1):
            fake.agent.revoke("d")
        self.assertEqual(len(set(fake.connections)), 2)

    def test_a_failed_report_hides_neither_result_nor_exception(self):
        fake = Fake(self)
        fake.on("outcome", lambda c: refusal("KEY_RETIRED"))
        with self.assertLogs("cain", "WARNING"):
            self.assertEqual(run(fake.agent), "a2")
            with self.assertRaises(ZeroDivisionError), fake.agent.action("refund", "order:1") as action:
                raise ZeroDivisionError
        self.assertEqual(action.report_error.code, "KEY_RETIRED")

    def test_a_delegation_that_could_not_be_revoked_is_reported(self):
        fake = Fake(self)
        fake.on("delegation.revoke", lambda c: refusal("COMMAND_EXPIRED"))
        with self.assertRaises(cain.Refused), fake.agent.delegate("sub"):
            pass
        with self.assertRaises(ZeroDivisionError) as caught, fake.agent.delegate("sub"):
            raise ZeroDivisionError
        self.assertIn("may still be active", caught.exception.__notes__[0])
