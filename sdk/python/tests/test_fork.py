import contextlib
import itertools
import json
import shutil
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import cain
import real
from cain._receipt import is_consistent
from cain._signing import encode64
from fake import Fake, refusal, replay, tree


def run(agent):
    try:
        with agent.action("refund", "order:1"):
            return "OK"
    except cain.Refused as error:
        return error.code


def with_proof(reply, **fork):
    return 200, {"Cain-Fork": encode64(json.dumps(fork).encode())}, json.dumps(reply).encode()


def note_of(reply):
    return reply["receipt"]["proof"].partition("\n\n")[2]


def consistency(leaves, old, leftmost=True):
    if old == len(leaves):
        return [] if leftmost else [tree(leaves)[0]]
    split = 1 << ((len(leaves) - 1).bit_length() - 1)
    if old <= split:
        return consistency(leaves[:split], old, leftmost) + [tree(leaves[split:])[0]]
    return consistency(leaves[split:], old - split, False) + [tree(leaves[:split])[0]]


class OwnChecks(unittest.TestCase):
    def setUp(self):
        self.fake = Fake(self)
        self.state = self.fake.folder / "client-state.json"
        self.fake.indexes = itertools.count(100, 3)
        self.assertEqual(run(self.fake.agent), "OK")
        self.fake.agent.close()
        self.saved = json.loads(self.state.read_text())

    def client(self):
        return self.enterContext(cain.Client("m", profile=self.fake.folder))

    def lose_records(self):
        self.fake.indexes = itertools.count(10, 3)

    def proofs(self):
        return [json.loads(path.read_text()) for path in self.fake.folder.glob("fork-*.json")]

    def test_a_conflict_stops_every_process_until_a_node_confirms_it(self):
        self.lose_records()
        with self.assertLogs("cain"):
            self.assertEqual(run(agent := self.client()), "FORK_DETECTED")
        [proof] = self.proofs()
        self.assertEqual(proof["other"], self.saved["checkpoint"])
        self.assertIn(proof["own"], self.fake.shown)
        self.fake.indexes = itertools.count(200, 3)
        self.assertEqual([run(agent), run(self.client())], ["FORK_DETECTED"] * 2)
        self.assertEqual(len(self.fake.sent("invoke")), 2)
        agent.revoke("other-commands-go-on")

        self.fake.on_show = lambda note: with_proof(refusal("MALFORMED"), **proof)
        with self.assertLogs("cain"):
            self.assertEqual([run(agent), run(self.client())], ["OK"] * 2)

    def test_a_conflict_ends_when_its_signers_are_replaced(self):
        self.lose_records()
        with self.assertLogs("cain"):
            self.assertEqual(run(self.client()), "FORK_DETECTED")
        self.fake.rosters.append(self.fake.roster(["n2", "n3"]))
        self.fake.answer = lambda c: self.fake.allow(c, signers=["n2", "n3"], roster=2)
        self.assertEqual(run(self.client()), "OK")
        self.state.write_text(json.dumps(self.saved))  # A client that was idle meanwhile.
        with self.assertLogs("cain"):
            self.assertEqual(run(self.client()), "OK")

    def test_a_wrong_proof_is_ignored(self):
        lost, larger = self.saved["checkpoint"], note_of(self.fake.allow(None))
        for fork in (
            {"other": lost},
            {"other": larger, "own": lost},
            {"other": lost, "own": lost, "root": lost.split("\n")[2]},
            {"other": lost, "own": larger, "root": encode64(bytes(32)), "proof": [encode64(bytes(32)), 1]},
            {"other": lost, "own": lost.replace("\n106\n", "\n5\n")},
        ):
            self.state.write_text(json.dumps(self.saved))
            self.fake.answer = lambda c: with_proof(self.fake.allow(c), **fork)
            with self.client() as agent:
                self.assertEqual((run(agent), self.proofs()), ("OK", []))

    def test_damage_and_other_clusters_stop_nothing(self):
        note = self.saved["checkpoint"]
        for change in (
            {"checkpoint": note.replace("\n106\n", "\n906\n")},
            {"checkpoint": note[:-20]},
            {"checkpoint": note + "\ud800"},
            {"checkpoint": 7},
            {"conflict": note.replace("\n106\n", "\n10\n")},
            {"trust": "sha256:other"},
            {"cluster": "other"},
        ):
            with self.subTest(change), self.assertNoLogs("cain"):
                self.state.write_text(json.dumps(self.saved | change))
                self.lose_records()
                for _ in range(2):
                    with self.client() as agent:
                        self.assertEqual(run(agent), "OK")

    def test_a_state_file_that_cannot_be_written_stops_nothing(self):
        with mock.patch("tempfile.mkstemp", side_effect=PermissionError), self.client() as agent:
            self.assertEqual([run(agent), run(agent)], ["OK"] * 2)
        self.assertNotEqual(self.fake.shown[-1], self.saved["checkpoint"])

    def test_a_late_receipt_is_no_conflict(self):
        def overtaken(command):
            reply = self.fake.allow(command)
            self.fake.agent.revoke("later")
            return replay(reply)

        self.fake.on("invoke", overtaken)
        self.assertEqual(run(self.fake.agent), "OK")

    def test_clients_that_share_the_file_leave_the_largest_checkpoint(self):
        agents = [self.client() for _ in range(4)]
        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(set(pool.map(run, agents * 3)), {"OK"})
            list(pool.map(cain.Client.close, agents))
        size = json.loads(self.state.read_text())["checkpoint"].split("\n")[1]
        self.assertEqual(int(size), next(self.fake.indexes))

    def test_the_last_checkpoint_is_saved_at_exit(self):
        source = str(Path(cain.__file__).parent.parent)
        script = (
            f"import sys; sys.path.insert(0, {source!r}); import cain\n"
            "with cain.Client('m', profile=sys.argv[1]).action('refund', 'order:1'): pass"
        )
        subprocess.run([sys.executable, "-B", "-c", script, self.fake.folder], check=True, timeout=60)
        size = json.loads(self.state.read_text())["checkpoint"].split("\n")[1]
        self.assertEqual(int(size), next(self.fake.indexes))


class Consistency(unittest.TestCase):
    def test_every_small_proof(self):
        for old, size in itertools.combinations_with_replacement(range(1, 14), 2):
            leaves = [bytes([i]) for i in range(size)]
            old_root, root, path = tree(leaves[:old])[0], tree(leaves)[0], consistency(leaves, old)
            self.assertTrue(is_consistent(old, old_root, size, root, path))
            self.assertFalse(is_consistent(old, bytes(32), size, root, path))
            self.assertFalse(is_consistent(old, old_root, size, root, [root, *path]))
            self.assertFalse(path and is_consistent(old, old_root, size, root, path[1:]))


class RealNodes(unittest.TestCase):
    def test_a_fork_stops_actions_until_an_admin_clears_it(self):
        cluster = real.Cluster(self.enterContext(contextlib.ExitStack()))
        with mock.patch("real.shared", lambda: cluster):
            mission = real.Mission(self)
        cluster.kill("n3")
        cluster.kill("n2")
        shutil.copytree(cluster.profile / "n2", cluster.home / "copy")
        cluster.start("n2")
        real.eventually(cluster.leader)
        self.assertEqual(run(mission.agent), "OK")
        mission.agent.close()
        cluster.kill("n1")
        cluster.kill("n2")
        shutil.rmtree(cluster.profile / "n2")
        shutil.copytree(cluster.home / "copy", cluster.profile / "n2")
        cluster.start("n2")
        cluster.start("n3")
        real.eventually(cluster.leader)

        # cainctl reads the same file, so it must not see it while the journal grows past the lost part.
        state = cluster.profile / "client-state.json"
        saved = state.read_text()
        state.unlink()
        for i in range(6):
            cluster.ctl("identity", "add", f"later{i}", "--role", "human")
        self.assertEqual(json.loads(state.read_text())["trust"], json.loads(saved)["trust"])
        state.write_text(saved)
        agent = self.enterContext(cain.Client(mission.id, profile=cluster.profile))
        with self.assertLogs("cain"):
            self.assertEqual(run(agent), "FORK_DETECTED")
        [proof] = cluster.profile.glob("fork-*.json")
        self.assertIn("root", json.loads(proof.read_text()))
        self.assertEqual(cluster.ctl("cluster", "fork", "report", proof)["signed_both"], ["n2"])
        cluster.ctl("cluster", "fork", "clear")
        with self.assertLogs("cain"):
            self.assertEqual([run(agent), run(mission.agent)], ["OK"] * 2)
