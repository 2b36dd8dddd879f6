"""Loads the config in a short-lived child process.

pydantic would keep a tenth of the daemon's memory, and this way the daemon imports its libraries meanwhile.
"""

import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from edgeaq.errors import UserError

if TYPE_CHECKING:
    from edgeaq.config.sections import Config


class ConfigChild:
    def __init__(self, path: Path) -> None:
        words = [sys.executable, "-P", "-m", "edgeaq.config.file", str(path)]
        self._child = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def result(self) -> "Config":
        import msgspec

        from edgeaq.config.sections import Config

        content, refusal = self._child.communicate()
        if self._child.returncode:
            raise UserError(refusal.decode(errors="replace").strip() or "reading the config was cut short")
        return msgspec.msgpack.decode(content, type=Config, dec_hook=lambda _, text: Path(text))
