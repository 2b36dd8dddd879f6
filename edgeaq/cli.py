"""The `edgeaq` command. A subcommand's module is imported only when it is called.

Such a module has `add_arguments(parser)` and `run(args)`; its docstring is its help text.
"""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from edgeaq import __version__
from edgeaq.commands import COMMANDS, Command
from edgeaq.errors import UserError

INSTALL_TRAINER = (
    'this command needs the trainer: in the edgeaq folder, run `pip install ".[train]"` or, '
    "on a device, `sudo deploy/install.sh --train`"
)


def main(words: Sequence[str] | None = None) -> int:
    # Our matrices are small. More threads would only spin, and on a busy machine slow it all many times over.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # results are CSV, JSON and TOML, whatever the locale
    logging.basicConfig(format="%(message)s")
    for package in ("edgeaq", "trainer"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        return _dispatch(list(sys.argv[1:] if words is None else words))
    except BrokenPipeError:  # as under `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError) as error:
        print(f"edgeaq: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _dispatch(words: list[str]) -> int:
    commands = COMMANDS if words and words[0] in COMMANDS else COMMANDS | _plugged_in()
    for length in (2, 1):
        name = " ".join(words[:length])
        if name in commands:
            module = _load(commands[name])
            parser = _parser(f"edgeaq {name}", module.__doc__)
            module.add_arguments(parser)
            return module.run(parser.parse_intermixed_args(words[length:])) or 0
    listing = "\n".join(f"  {name:19}{command.summary}" for name, command in commands.items())
    parser = _parser("edgeaq", f"Calibrated PM2.5 and graded forecasts over MQTT.\n\ncommands:\n{listing}")
    parser.usage = "edgeaq COMMAND [options]   (each command has --help)"
    parser.add_argument("--version", action="version", version=__version__)
    parser.parse_known_args(words or ["--help"])
    raise UserError(f"no command {' '.join(words[:2])!r}; the commands are: {', '.join(commands)}")


def _plugged_in() -> dict[str, Command]:
    from importlib.metadata import entry_points  # slow, and the device's own commands do without it

    tables = (point.load() for point in entry_points(group="edgeaq.commands"))
    return {name: command for table in tables for name, command in table.items()}


def _load(command: Command) -> ModuleType:
    try:
        return import_module(command.module)
    except ModuleNotFoundError as error:
        if command in COMMANDS.values():
            raise
        raise UserError(f"{INSTALL_TRAINER} ({error})") from None


def _parser(name: str, description: str | None) -> argparse.ArgumentParser:
    formatter = argparse.RawDescriptionHelpFormatter
    return argparse.ArgumentParser(name, description=description, formatter_class=formatter)
