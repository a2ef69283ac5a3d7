"""The sub-agent. Its arguments are a profile that holds only its own key, and that key's name."""

import asyncio
import sys
from pathlib import Path

import cain

HERE = Path(__file__).resolve().parent
client = cain.Client("digest", profile=sys.argv[1], identity=sys.argv[2])


@client.governed("file.read", cain.file_resource)
async def read(path: Path) -> str:
    return await asyncio.to_thread(path.read_text)


@client.governed("file.write", cain.file_resource, input=lambda text: text)
async def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)  # Not in a thread, which would go on writing after a stop.


async def summarise(ticket: Path) -> None:
    first_line = (await read(ticket)).partition("\n")[0]
    await write(HERE / "out/summaries" / ticket.name, first_line + "\n")


async def main() -> None:
    tickets = list((HERE / "tickets").iterdir())
    await asyncio.gather(*map(summarise, tickets))
    print(f"summariser: summarised {len(tickets)} tickets")
    try:
        await write(HERE / "out/index.txt", "The mission allows this file, but the delegation does not.\n")
    except cain.Refused as refusal:
        print(f"summariser: may not write out/index.txt ({refusal.code})")


with client:
    asyncio.run(main())
