"""What a client leaves for the next process, in a file that the Go client shares."""

import contextlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

_MAX_BYTES = 1 << 20


class State:
    """A file that is missing, damaged or about another cluster counts as empty. Unknown fields are kept."""

    def __init__(self, folder: Path, cluster: str) -> None:
        self._path, self._cluster = folder / "client-state.json", cluster

    def load(self) -> dict[str, Any]:
        with contextlib.suppress(OSError, ValueError, RecursionError):
            if self._path.is_file():  # Opening a named pipe would block.
                with self._path.open("rb") as file:
                    fields = json.loads(file.read(_MAX_BYTES))
                if isinstance(fields, dict) and fields.get("cluster") == self._cluster:
                    return fields
        return {"cluster": self._cluster}

    def update(self, **changes: object) -> None:
        """Replace the file atomically, if this changes it and the folder allows."""
        before = self.load()
        if before | changes == before:
            return
        with contextlib.suppress(OSError):
            descriptor, name = tempfile.mkstemp(dir=self._path.parent, prefix=f".{self._path.name}.")
            try:
                with open(descriptor, "w") as file:
                    print(json.dumps(before | changes), file=file)
                os.chmod(name, 0o644)  # It has no secret, and other users may share the profile.
                os.replace(name, self._path)
            except BaseException:
                os.unlink(name)
                raise
