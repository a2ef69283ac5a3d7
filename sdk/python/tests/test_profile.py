import os
import traceback
import unittest
from unittest import mock

import cain
from fake import Fake


class Profile(unittest.TestCase):
    def setUp(self):
        self.fake = Fake(self)

    def test_files_as_an_editor_saves_them(self):
        for name in ("profile.json", "trust.json", "keys/agent"):
            file = self.fake.folder / name
            file.write_bytes(b"\xef\xbb\xbf\r\n" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
        with mock.patch.dict(os.environ, CAIN_PROFILE=f"{self.fake.folder}/profile.json", CAIN_MISSION="m"):
            with cain.Client() as agent, agent.action("refund", "order:1"):
                self.assertEqual(repr(agent), "<cain.Client agent in m>")

    def test_errors_name_the_problem(self):
        for why, fields in [
            ("must use https", {"endpoints": ["http://cain.invalid:7400"]}),
            ("must use https", {"endpoints": ["http://127.0.0.1.invalid:7400"]}),
            ("not of the form", {"endpoints": ["https://alice:secret@localhost:7400"]}),
            ("not of the form", {"endpoints": ["localhost:7400"]}),
            ("at least one endpoint", {"endpoints": []}),
            ("trust.json: it is for the cluster fake", {"cluster": "other"}),
            ("'CA' is unknown", {"CA": "ca.pem"}),
            ("ca.pem: No such file", {"ca": "ca.pem"}),
            ("trust.json: .*certificate", {"ca": "trust.json"}),
        ]:
            with self.subTest(why), self.assertRaisesRegex(cain.ProfileError, why) as caught:
                self.fake.write_profile(**fields)
                cain.Client("m", profile=self.fake.folder)
            self.assertNotIn("secret", str(caught.exception))

    def test_no_cluster(self):
        home = str(self.fake.folder)
        with mock.patch.dict(os.environ, HOME=home, XDG_CONFIG_HOME=home, CAIN_PROFILE=""):
            self.assertRaisesRegex(cain.ProfileError, "cainnode dev", cain.Client, "m")

    def test_a_damaged_or_misplaced_key_is_not_repeated(self):
        file = self.fake.folder / "keys/agent"
        key = file.read_bytes()
        for text, identity in [(key[:-60], "agent"), (key + b"\xff", "agent"), (key, key.decode())]:
            file.write_bytes(text)
            with self.assertRaises(cain.ProfileError) as caught:
                cain.Client("m", profile=self.fake.folder, identity=identity)
            shown = "".join(traceback.format_exception(caught.exception)) + repr(caught.exception.__context__)
            self.assertNotIn(key.splitlines()[2].decode(), shown)
