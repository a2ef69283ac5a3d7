import unittest

import cain
from cain._roster import Roster
from cain._signing import Signer
from cain._state import follow_rosters
from fake import Fake, digest, refusal, replay, signed_bytes


class Certificates(unittest.TestCase):
    def assert_never_runs(self, fake, why):
        with self.assertRaisesRegex(cain.OutcomeUnknown, why), fake.agent.action("refund", "order:1"):
            self.fail("the body ran")

    def test_the_result_comes_from_the_record(self):
        with Fake(self).agent.action("refund", "order:1") as action:
            self.assertEqual(action.id, "a2")

    def test_forgeries(self):
        fake = Fake(self)
        allow, unknown = fake.allow, Signer.generate()

        def swapped_record(signed):
            reply = allow(signed, code="OUT_OF_SCOPE")
            reply["receipt"]["record"] = allow(signed)["receipt"]["record"]
            return reply

        def another_nonce(signed):
            return allow(fake.signer.sign(signed["domain"], signed["body"] | {"nonce": "0" * 16}))

        for why, answer in [
            ("receipt is missing", lambda c: {"ok": True, "code": "OK", "result": {}}),
            ("receipt is missing", lambda c: replay({"ok": True, "code": "OK"})),
            ("original is missing", lambda c: refusal("REPLAY")),
            ("only 0 of 3", lambda c: allow(c, signers=[])),
            ("only 1 of 3", lambda c: allow(c, signers=["n1"])),
            ("only 1 of 3", lambda c: allow(c, signers=["n1", "n1"])),
            ("only 1 of 3", lambda c: allow(c, signers=["n1", "n4", "n5"])),
            ("node n2 is wrong", lambda c: allow(c, keys=fake.keys | {"n2": unknown})),
            ("another cluster", lambda c: allow(c, origin="cain/other")),
            ("does not place", swapped_record),
            ("another command", another_nonce),
            ("another command", lambda c: allow(unknown.sign(c["domain"], c["body"]))),
            ("command is missing", lambda c: allow(None)),
            ("not a TX_INTENT", lambda c: allow(c, kind="DECISION", verdict="ALLOW")),
            ("roster 2 is not known", lambda c: allow(c, roster=2)),
            ("roster 0 is not known", lambda c: allow(c, roster=0)),
        ]:
            with self.subTest(why):
                fake.answer = answer
                self.assert_never_runs(fake, why)

    def test_a_certified_refusal_overrides_the_replys_ok(self):
        fake = Fake(self)
        fake.answer = lambda c: fake.allow(c, kind="DECISION", code="OUT_OF_SCOPE", details={"value": "x"})
        with self.assertRaises(cain.Refused) as caught, fake.agent.action("refund", "order:1"):
            self.fail("the body ran")
        self.assertEqual((caught.exception.code, caught.exception.details), ("OUT_OF_SCOPE", {"value": "x"}))

    def test_a_record_with_only_the_commands_digest_can_only_refuse(self):
        fake = Fake(self)

        def by_digest(signed, code, **changed):
            short = {"key": signed["key"], "digest": digest(signed_bytes(signed))} | changed
            receipt = fake.allow(None, code=code, command_digest=short)["receipt"]
            return {"ok": False, "code": code, "digest_receipt": receipt}

        fake.answer = lambda c: by_digest(c, "OUT_OF_SCOPE")
        with self.assertRaisesRegex(cain.Refused, "OUT_OF_SCOPE"), fake.agent.action("refund", "order:1"):
            self.fail("the body ran")
        fake.answer = lambda c: by_digest(c, "OUT_OF_SCOPE", digest=digest(b"other"))
        self.assert_never_runs(fake, "another command")
        fake.answer = lambda c: by_digest(c, "OK")
        self.assert_never_runs(fake, "command is missing")

    def test_a_new_roster_is_learnt_and_then_the_old_one_is_refused(self):
        fake = Fake(self, timeout=1)
        fake.rosters.append(fake.roster(["n1", "n2", "n3", "n4"]))
        fake.answer = lambda c: fake.allow(c, roster=2, signers=["n1", "n4"])
        self.assert_never_runs(fake, "only 2 of 4")
        fake.answer = lambda c: fake.allow(c, roster=2, signers=["n1", "n2", "n4"])
        with fake.agent.action("refund", "order:1"):
            pass
        fake.answer = fake.allow
        self.assert_never_runs(fake, "superseded")

    def test_a_roster_that_does_not_follow_is_not_learnt(self):
        fake = Fake(self)
        grown, unknown = ["n1", "n2", "n3", "n4"], Signer.generate()
        fake.answer = lambda c: fake.allow(c, roster=2, signers=grown)
        fake.keys["twin"] = fake.keys["n1"]
        for why, roster in [
            ("not signed by an admin", fake.roster(grown, unknown, admins=[unknown.key])),
            ("signature is wrong", fake.roster(grown, unknown) | {"key": fake.admin.key}),
            ("does not follow", fake.roster(grown, prev_digest="sha256:" + "0" * 64)),
            ("does not follow", fake.roster(grown, seq=3)),
            ("does not follow", fake.roster(grown, cluster="other")),
            ("more than one node", fake.roster(["n1", "n2", "n4"])),
            ("twice", fake.roster(["n1", "n2", "n3", "twin"])),
            ("not a roster", fake.admin.sign("CAIN42/COMMAND/v1", fake.roster(grown)["body"])),
        ]:
            with self.subTest(why):
                fake.rosters[1:] = [roster]
                self.assert_never_runs(fake, why)

    def test_a_removed_admin_cannot_replace_a_roster_that_the_profile_has_seen(self):
        fake, nodes, successor = Fake(self, timeout=1), ["n1", "n2", "n3"], Signer.generate()
        false = fake.roster([*nodes, "n4"])
        fake.rosters.append(fake.roster(nodes, admins=[successor.key]))
        fake.rosters.append(fake.roster(nodes, successor, admins=[successor.key]))
        fake.answer = lambda c: fake.allow(c, roster=3)
        with fake.agent.action("refund", "order:1"):
            pass
        first = Roster.first(fake.rosters[0])  # What a new process starts from.
        self.assertEqual(follow_rosters(fake.folder, first, fake.rosters[:1]).seq, 3)
        with self.assertRaisesRegex(ValueError, "removed admin"):
            follow_rosters(fake.folder, first, [fake.rosters[0], false])
        with self.assertRaisesRegex(ValueError, "not signed by an admin"):
            follow_rosters(fake.folder, first, [*fake.rosters, fake.roster(nodes)])

    def test_trust_starts_at_a_first_roster_that_its_admin_signed(self):
        fake = Fake(self)
        self.assertRaisesRegex(ValueError, "first roster", Roster.first, fake.roster(["n1"]))
        foreign = fake.roster(["n1"], Signer.generate(), seq=1, prev_digest="")
        self.assertRaisesRegex(ValueError, "own admins", Roster.first, foreign)
