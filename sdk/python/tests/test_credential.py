import os
import shutil
import unittest
from unittest import mock

import cain
from cain._credential import Credential
from real import Mission
from test_cluster import folder, run

# The Go client's tests have it too.
SAMPLE = (
    "cain_aeaacaqdaqcqmbyibefawdanbyhraeiscmkbkfqxdamrugy4dupb6zd"
    "foyqhg5lqobxxe5baoruwg23for7dcnzam5qxizlxmf4rhrjhge"
)


class Text(unittest.TestCase):
    def test_the_sample(self):
        credential = Credential.parse(f"\ufeff {SAMPLE}\r\n", "it")
        self.assertEqual(credential, Credential(bytes(range(32)), "dev", "support", "ticket~17", "gateway"))
        self.assertEqual(credential.text(), SAMPLE)

    def test_each_typing_error_is_found(self):
        for i in range(len("cain_"), len(SAMPLE)):
            before, after = SAMPLE[:i], SAMPLE[i + 1 :]
            for text in {before, before + after, f"{before}a{after}", f"{before}\u00e9{after}"} - {SAMPLE}:
                with self.assertRaisesRegex(cain.ProfileError, "checksum") as caught:
                    cain.Client.from_credential(text)
                self.assertNotIn(SAMPLE[8:20], str(caught.exception))


class OnACluster(unittest.TestCase):
    def test_from_cainctl_with_a_profile_that_has_no_keys(self):
        mission, keyless = Mission(self), folder(self)
        for file in mission.cluster.profile.iterdir():
            if file.is_file():
                shutil.copy(file, keyless)
        flags = ["--credential", "--mission", mission.id, "--budget", "actions=1"]
        created = mission.cluster.ctl("delegation", "create", "ticket", *flags)
        variables = {"CAIN_CREDENTIAL": created["credential"], "CAIN_PROFILE": str(keyless)}
        with mock.patch.dict(os.environ, variables, CAIN_MISSION=""), cain.Client() as holder:
            self.assertEqual([run(holder), run(holder)], ["OK", "BUDGET_EXHAUSTED"])
            mission.agent.revoke(created["name"])
            self.assertEqual(run(holder), "DELEGATION_ENDED")
            self.assertRaisesRegex(cain.Refused, "was revoked", holder.rules)
        self.assertEqual(mission.used("max_actions"), 1)

    def test_creating_one(self):
        mission = Mission(self)
        mission.cluster.ctl("identity", "add", "gateway", "--role", "executor")
        first, narrow = mission.agent.create_credential("ticket", scope=["order:1"])
        second, metered = mission.agent.create_credential("ticket", executor="gateway")
        self.assertNotEqual(first, second)
        with cain.Client.from_credential(narrow, profile=mission.cluster.profile) as holder:
            self.assertEqual([run(holder), run(holder, "order:2")], ["OK", "OUT_OF_SCOPE"])
        with cain.Client.from_credential(metered, profile=mission.cluster.profile) as holder:
            with holder.delegate("below") as below:
                self.assertEqual([run(holder), run(below)], ["FORBIDDEN", "FORBIDDEN"])
