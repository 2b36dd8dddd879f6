"""The `edgeaq` command. A subcommand's module is imported only when it is called.

Such a module has `add_arguments(parser)` and `run(args)`; its docstring is its help text.
"""

import argparse
import gc
import io
import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn

from edgeaq import __version__
from edgeaq.commands import COMMANDS, Command
from edgeaq.errors import UserError

GC_THRESHOLD = 3000  # new objects; by default, every batch of readings would set off collections
UNKNOWN_WORDS = "unrecognized arguments:"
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
    commands, problem = (COMMANDS, "") if words and words[0] in COMMANDS else _with_plugged_in()
    for length in (2, 1):
        name = " ".join(words[:length])
        if name in commands:
            module = _load(commands[name])
            parser = _Parser(f"edgeaq {name}", module.__doc__)
            module.add_arguments(parser)
            with _little_collection():
                return module.run(parser.parse_intermixed_args(words[length:])) or 0
    listing = "\n".join(f"  {name:19}{command.summary}" for name, command in commands.items())
    parser = _Parser("edgeaq", f"Calibrated PM2.5 and graded forecasts over MQTT.\n\ncommands:\n{listing}")
    parser.usage, parser.epilog = "edgeaq COMMAND [options]   (each command has --help)", problem
    parser.add_argument("--version", action="version", version=__version__)
    parser.parse_known_args(words or ["--help"])
    raise UserError(f"no command {words[0]!r}; {problem or 'the commands are: ' + ', '.join(commands)}")


@contextmanager
def _little_collection() -> Iterator[None]:
    """Keep the garbage collector from searching the imported libraries again and again."""
    gc.freeze()
    gc.set_threshold(GC_THRESHOLD)
    try:
        yield
    finally:
        gc.unfreeze()


def _with_plugged_in() -> tuple[dict[str, Command], str]:
    """Return the device's commands with the trainer's, and why the latter are missing if they are."""
    from importlib.metadata import entry_points  # slow, and the device's own commands do without it

    commands = dict(COMMANDS)
    for point in entry_points(group="edgeaq.commands"):
        try:
            commands |= point.load()
        except Exception as error:  # a stranger's package may fail in any way
            package = point.module.partition(".")[0]
            return commands, (
                f"the training commands cannot be loaded ({error}). Another distribution's `{package}` "
                "package is probably in the way: install edgeaq in a virtual environment of its own"
            )
    return commands, ""


def _load(command: Command) -> ModuleType:
    try:
        return import_module(command.module)
    except ModuleNotFoundError as error:
        if command in COMMANDS.values():  # a 32-bit Pi may have had to do without one
            raise UserError(f"this command needs a library that is not installed ({error})") from None
        raise UserError(f"{INSTALL_TRAINER} ({error})") from None


class _Parser(argparse.ArgumentParser):
    """Takes no abbreviations, since `--password` would pass for `--password-file` and show the secret."""

    def __init__(self, name: str = "", description: str | None = None, **options: Any) -> None:
        options = {"prog": name, "formatter_class": argparse.RawDescriptionHelpFormatter, **options}
        super().__init__(description=description, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        # The word after an unknown option may be a secret, so only the options are repeated.
        if message.startswith(UNKNOWN_WORDS) and (options := re.findall(r"(?<= )--[a-z-]+", message)):
            message = f"{UNKNOWN_WORDS} {options[0]}"
        super().error(message)
