import contextlib
import tempfile
import unittest
from pathlib import Path

import cain


class Resources(unittest.TestCase):
    def test_urls(self):
        for url, resource in {
            "HTTPS://alice:secret@Shop.EXAMPLE.:443/a/./b/../c/?q=1#x": "net:shop.example/a/c",
            "http://shop.example:0443": "net:shop.example:443",
            "http://[::1]:80/": "net:[::1]",
            "http://127.0.0.1:8080//a": "net:127.0.0.1:8080/a",
            "https://shop.example/a%20b": "net:shop.example/a%20b",
            "https://shop.example/a b/é": "net:shop.example/a%20b/%C3%A9",
            "https://shop.example?to=/a@other.example": "net:shop.example",
        }.items():
            self.assertEqual(cain.url_resource(url), resource)

    def test_urls_that_can_be_read_in_two_ways(self):
        for url in [
            "https://alice:secret@shop.example/a/%2e%2e/b",
            "https://shop.example/a/..;x/b",
            "https://shop.example/a//../b",
            "https://shop.example/%zz",
            "https://other.example\\@shop.example/",
            "https://shop.exa\nmple/",
            "https://shop.example:65536/",
            "http://2130706433/",
            "http://0x7f.1/",
            "http://[0::1]/",
            "https://bücher.example/",
            "https://\u212a.example/",
            "file:///a",
            "shop.example/a",
        ]:
            with self.subTest(url), self.assertRaises(ValueError) as caught:
                cain.url_resource(url)
            self.assertNotIn("secret", str(caught.exception))

    def test_files(self):
        root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.enterContext(contextlib.chdir(root))
        (root / "a/b").mkdir(parents=True)
        for link, target in {"deep": "a/b", "dangling": root / "a/new", "loop": "loop"}.items():
            (root / link).symlink_to(target)
        for path, real in {"deep/../x": "a/x", "dangling": "a/new", "none/../deep/": "a/b"}.items():
            self.assertEqual(cain.file_resource(path), f"file:{root}/{real}")
        self.assertEqual(cain.file_resource("//.."), "file:/")
        self.assertRaises(OSError, cain.file_resource, "loop/../deep")
        for path in ("", "a\nb", "a\0b", "\udcff", "a/" * 200):
            self.assertRaises(ValueError, cain.file_resource, path)
