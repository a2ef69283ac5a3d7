"""Nodes whose keys the tests hold, so that they can answer anything."""

import base64
import hashlib
import itertools
import json
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cain
from cain import _cj1
from cain._signing import Signer, digest, encode64, public_key, signed_bytes


def sha(data):
    return hashlib.sha256(data).digest()


def tree(leaves, index=0):
    """Return the root and a leaf's path, by RFC 6962's recursive definition."""
    if len(leaves) == 1:
        return sha(b"\0" + leaves[0]), []
    split = 1 << ((len(leaves) - 1).bit_length() - 1)
    (left, left_path), (right, right_path) = tree(leaves[:split], index), tree(leaves[split:], index - split)
    return sha(b"\1" + left + right), left_path + [right] if index < split else right_path + [left]


def refusal(code):
    return {"ok": False, "code": code, "message": "no"}


def replay(original):
    return {**refusal("REPLAY"), "original": original}


class Fake:
    """`answer` maps a signed command to a reply, to (status, headers, bytes), or to None to hang up."""

    def __init__(self, test, timeout=20):
        self.admin, self.signer = Signer.generate(), Signer.generate()
        self.keys = {f"n{i}": Signer.generate() for i in range(1, 6)}
        self.rosters = []
        self.rosters.append(self.roster(["n1", "n2", "n3"]))
        self.answer = self.allow
        self.bodies, self.connections, self.paths, self.shown = [], [], [], []
        self.indexes = itertools.count(2, 3)
        self.on_show = lambda note: refusal("MALFORMED")  # A checkpoint without a command.
        self.servers = [self._serve(test) for _ in range(2)]
        self.urls = [f"http://127.0.0.1:{server.server_port}" for server in self.servers]
        self.folder = Path(test.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "keys").mkdir()
        (self.folder / "keys/agent").write_bytes(self.signer.export())
        (self.folder / "trust.json").write_text(json.dumps(self.rosters[0]))
        self.write_profile()
        self.agent = test.enterContext(cain.Client("m", profile=self.folder, timeout=timeout))

    def write_profile(self, **fields):
        profile = {"endpoints": self.urls, "cluster": "fake", "tenant": "dev", **fields}
        (self.folder / "profile.json").write_text(json.dumps(profile, indent=1))

    def roster(self, ids, signer=None, **fields):
        body = {
            "cluster": "fake",
            "seq": len(self.rosters) + 1,
            "prev_digest": digest(signed_bytes(self.rosters[-1])) if self.rosters else "",
            "admins": [self.admin.key],
            "nodes": [{"id": node, "key": self.keys[node].key} for node in ids],
        }
        return (signer or self.admin).sign("CAIN42/ROSTER/v1", body | fields)

    def allow(self, signed, signers=("n1", "n2"), keys=None, roster=1, origin="cain/fake", **fields):
        record = {"kind": "TX_INTENT", "code": "OK", "command": signed, "authorization_id": "a2", **fields}
        text = _cj1.dumps(record)
        index = next(self.indexes)
        root, path = tree([b"earlier"] * index + [text, b"later", b"last"], index)
        checkpoint = f"{origin}\n{index + 3}\n{encode64(root)}\n"
        proof = f"c2sp.org/tlog-proof@v1\nindex {index}\n" + "".join(encode64(h) + "\n" for h in path)
        proof += f"\n{checkpoint}\n"
        for node in signers:
            key_id = sha(node.encode() + b"\n\1" + public_key(self.keys[node].key))[:4]
            signature = (keys or self.keys)[node]._private.sign(checkpoint.encode())
            proof += f"— {node} {base64.b64encode(key_id + signature).decode()}\n"
        receipt = {"index": index, "roster": roster, "record": text.decode(), "proof": proof}
        return {"ok": True, "code": "OK", "result": {"authorization_id": "uncertified"}, "receipt": receipt}

    def on(self, op, *answers):
        """Answer an op with each function in turn, and then always with the last."""
        others, left = self.answer, list(answers)

        def answer(signed):
            if signed["body"]["op"] != op:
                return others(signed)
            return (left.pop(0) if len(left) > 1 else left[0])(signed)

        self.answer = answer

    def sent(self, op):
        return [body for body in self.bodies if json.loads(body)["command"]["body"]["op"] == op]

    def statuses(self):
        return [json.loads(body)["command"]["body"]["args"]["status"] for body in self.sent("outcome")]

    def _serve(self, test):
        fake = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                fake.shown.append(note := base64.b64decode(self.headers.get("Cain-Checkpoint", "")).decode())
                if body == b"{}":
                    return self.reply(fake.on_show(note))
                fake.bodies.append(body)
                fake.connections.append(self.connection)
                self.reply(fake.answer(json.loads(body)["command"]))

            def do_GET(self):
                self.reply({"ok": True, "code": "OK", "result": {"rosters": fake.rosters}})

            def reply(self, reply):
                fake.paths.append(self.path)
                if reply is None:
                    self.close_connection = True
                    return
                status, headers, body = (
                    reply if type(reply) is tuple else (200, {}, json.dumps(reply).encode())
                )
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *args):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.handle_error = lambda *args: None  # Clients hang up on purpose.
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        test.addCleanup(server.server_close)
        test.addCleanup(server.shutdown)
        return server
