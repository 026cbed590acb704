"""A file from ``torch.save``, opened only by torch's restricted unpickler."""

import re
import warnings
import zipfile
from collections import OrderedDict
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from heavystab import _checks

MOST_UNMAPPED = 16 * 10**9  # bytes that must be read at once: an old file, or a new one's pickle
_MAPPED_BYTES = 2**25  # how much of a mapped file may stay in memory
# torch fills only true dicts, so the stand-in for a kind of dict must be one. The first try takes
# a class for a dict if its name says so. The second takes all but a few that are known not to be.
_DICTS = ("(?i)dict", "^(?!numpy|collections.deque|pathlib)")


class StandIn(list):
    """Takes the place of a class or a function that a pickle names, and does nothing."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


class Pickled:
    """The ``content`` of a file. Its tensors stay on disk, unless it has the format before 1.6."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_zip = zipfile.is_zipfile(path)
        size = path.stat().st_size
        if self._is_zip:
            with zipfile.ZipFile(path) as archive:
                size = sum(m.file_size for m in archive.infolist() if m.filename.endswith(".pkl"))
        if size > MOST_UNMAPPED:
            raise self.refusal(f"must be read whole, and is above {MOST_UNMAPPED / 1e9:g} GB")
        self._load()

    def refusal(self, cause: str) -> ValueError:
        """Return the error for a file that only its own code could open."""
        return ValueError(
            f"{self._path.name} {cause}. heavystab never runs code from a file. If you trust it, "
            "load it yourself. Then pass the module, or save it with "
            "torch.save(model.state_dict(), path)"
        )

    def _load(self) -> None:
        with _checks.full_install(f"Reading {self._path.name}"):
            import torch

        self._touched = 0  # bytes fetched since the file was mapped
        list_classes = torch.serialization.get_unsafe_globals_in_checkpoint
        for dicts in _DICTS:
            try:
                foreign = list_classes(self._path) if self._is_zip else []
                stand_ins: list[Any] = [(_stand_in(name, dicts), name) for name in foreign]
                with torch.serialization.safe_globals(stand_ins), warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    options: Any = {"weights_only": True, "mmap": self._is_zip}
                    self.content = torch.load(self._path, "cpu", **options)
                return
            except Exception:  # torch passes on whatever the file's objects raise
                continue
        raise self.refusal(
            "is cut short, is TorchScript, or holds objects that cannot be opened safely"
        )

    def fetch(self, keys: tuple[Any, ...]) -> Any:
        """Return one tensor. Mapping the file again gives back the pages read so far."""
        if self._is_zip and self._touched > _MAPPED_BYTES:
            self._load()
        tensor: Any = reduce(getitem, keys, self.content)
        self._touched += tensor.numel() * tensor.element_size()
        return tensor


def _stand_in(name: str, dicts: str) -> type:
    members: Any = {"__new__": lambda *_: OrderedDict()} if re.search(dicts, name) else {}
    return type("StandIn", (StandIn,), members)
