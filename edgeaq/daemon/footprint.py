"""Keeps the daemon's memory small. A Pi Zero has 512 MB for everything."""

import gc
import sys
from importlib import import_module
from types import ModuleType


def defer_heavy_imports() -> None:
    """Spare the six megabytes of OpenSSL and of HTTP and mail code. Call it before paho is imported.

    paho imports them at once, though it needs them only for TLS and for proxies.
    """
    sys.modules.setdefault("_hashlib", None)  # type: ignore[arg-type]  # hashlib then uses Python's own SHA-256
    for name in {"ssl", "urllib.request"} - sys.modules.keys():
        sys.modules[name] = deferred = _Deferred(name)
        package, _, leaf = name.rpartition(".")
        if package:
            setattr(import_module(package), leaf, deferred)


class _Deferred(ModuleType):
    """Stands in for a module, and imports it when it is first used.

    `importlib.util.LazyLoader` would not do: in Python 3.11 any further `import` statement sets it off.
    """

    def __getattr__(self, attribute: str) -> object:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        if sys.modules[self.__name__] is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), attribute)


def settle_memory() -> None:
    """Free what the start left behind. The rest stays for good, and is not searched for garbage again."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()
