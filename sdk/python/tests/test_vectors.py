import json
import os
import unittest
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from cain import _cj1, _receipt, _signing
from cain._roster import Roster
from fake import tree
from real import REPOSITORY

VECTORS = REPOSITORY / "testdata/vectors"


def load(name):
    return json.loads((VECTORS / name).read_bytes())


class Vectors(unittest.TestCase):
    def test_cj1(self):
        for vector in load("cj1.json"):
            with self.subTest(vector["in"]):
                if vector["out"] is None:
                    self.assertRaises(ValueError, _cj1.loads, vector["in"])
                else:
                    self.assertEqual(_cj1.dumps(_cj1.loads(vector["in"])).decode(), vector["out"])

    def test_published_rfc8785_vectors(self):
        """The folder has the input/ and output/ of RFC 8785's reference implementation."""
        named = os.environ.get("RFC8785_VECTORS")
        folder = Path(named) if named else REPOSITORY / "testdata/rfc8785"
        if not named and not folder.is_dir():
            self.skipTest("RFC8785_VECTORS is not set, and there is no testdata/rfc8785")

        def read(side, name):
            return (folder / side / f"{name}.json").read_bytes()

        for name in ("arrays", "french", "unicode", "weird"):
            with self.subTest(name):
                self.assertEqual(_cj1.dumps(_cj1.loads(read("input", name).decode())), read("output", name))
        # These have numbers with fractions, which CJ1 does not allow.
        for name in ("structures", "values"):
            with self.subTest(name):
                self.assertRaisesRegex(ValueError, "float", _cj1.loads, read("input", name).decode())

    def test_signed_records(self):
        for vector in load("signed.json"):
            given = vector["in"]
            signer = _signing.Signer(Ed25519PrivateKey.from_private_bytes(bytes.fromhex(given["seed"])))
            record = signer.sign(given["domain"], given["body"])
            digest = _signing.digest(_signing.signed_bytes(record))
            self.assertEqual({"key": record["key"], "sig": record["sig"], "digest": digest}, vector["out"])

    def test_each_receipt_verifies_and_none_does_once_damaged(self):
        roster = Roster.first(load("trust.json"))
        header, *receipts = map(json.loads, (VECTORS / "export.jsonl").read_bytes().splitlines())
        self.assertEqual(len(receipts), header["records"])
        for receipt in receipts:
            self.assertEqual(_receipt.open_receipt(receipt, roster), json.loads(receipt["record"]))
            lines = receipt["proof"].splitlines(keepends=True)
            damages = [{"proof": "".join(lines[:i] + lines[i + 1 :])} for i in range(len(lines))]
            damages += [
                {"record": receipt["record"] + " "},
                {"index": receipt["index"] + 1},
                {"roster": True},
            ]
            for damage in damages:
                self.assertRaises(ValueError, _receipt.open_receipt, receipt | damage, roster)

    def test_a_path_proves_only_its_own_place(self):
        for size in range(1, 18):
            leaves = [b"%d" % i for i in range(size)]
            for index, leaf in enumerate(leaves):
                root, path = tree(leaves, index)
                places = [at for at in range(size + 2) if _receipt._root(leaf, at, size, path) == root]
                self.assertEqual(places, [index])
                self.assertIsNone(_receipt._root(leaf, index, size, path + [root]))

    def test_keys_that_anyone_can_sign_for_are_refused(self):
        p = 2**255 - 19
        order_8 = 0x05FC536D880238B13933C6D305ACDFD5F098EFF289F4C345B027B2C28F95E826
        small, off_curve, not_canonical = [0, 1, p - 1, order_8, p - order_8], [2], range(p, 2**255)
        for y in (*small, *off_curve, *not_canonical):
            for sign in (0, 2**255):
                key = "ed25519:" + _signing.encode64((y + sign).to_bytes(32, "little"))
                self.assertRaises(ValueError, _signing.public_key, key)

    def test_a_signature_with_an_unreduced_scalar_is_refused(self):
        record = load("trust.json")
        signature, order = _signing.decode64(record["sig"]), 2**252 + 27742317777372353535851937790883648493
        scalar = (int.from_bytes(signature[32:], "little") + order).to_bytes(32, "little")
        with self.assertRaisesRegex(ValueError, "signature is wrong"):
            Roster.first(record | {"sig": _signing.encode64(signature[:32] + scalar)})
