"""An agent that has a sub-agent summarise the tickets, and then writes an index of the summaries."""

import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import cain

HERE = Path(__file__).resolve().parent
SUMMARIES = HERE / "out/summaries"


def summarise(agent: cain.Client) -> None:
    scope = [f"read:{cain.file_resource(HERE / 'tickets')}/**", f"{cain.file_resource(SUMMARIES)}/**"]
    name = f"summariser-{secrets.token_hex(4)}"  # A mission never accepts the same name twice.
    with (
        agent.delegate(name, scope=scope, budget={"max_actions": 10}, valid_for=300) as delegate,
        tempfile.TemporaryDirectory() as profile,
    ):
        delegate.save(profile)
        subprocess.run([sys.executable, HERE / "summariser.py", profile, name], check=True)
    print("agent: revoked the summariser")


def write_index(agent: cain.Client) -> None:
    lines = []
    for summary in sorted(SUMMARIES.iterdir()):
        with agent.action("file.read", cain.file_resource(summary)):
            lines.append(f"{summary.stem}: {summary.read_text()}")
    index, text = HERE / "out/index.txt", "".join(lines)
    with agent.action("file.write", cain.file_resource(index), input=text):
        index.write_text(text)
    print("agent: wrote out/index.txt")


if __name__ == "__main__":
    try:
        with cain.Client("digest") as client:
            summarise(client)
            write_index(client)
    except cain.Error as error:
        sys.exit(f"agent: {error}")
