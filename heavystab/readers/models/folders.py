"""Which files hold a model's weights, and which others in its folder are left unread."""

import json
import re
from pathlib import Path

# The first pattern that matches wins. The four exact names are in the order of transformers.
_BY_PRECEDENCE = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
    "*.index*.json",
    "*.safetensors",
    "*",
)
_CHECKPOINT = re.compile(r".*\.(safetensors|bin|pth?|ckpt|npz)(\.tar|\.index.*\.json)?")
_TRAINER_STATE = re.compile(r"(training_args|optimizer|scheduler|scaler|rng_state(_\d+)?)\.\w+")
_SHARD = re.compile(r"-\d+-of-0*([2-9]|[1-9]\d+)\.")


def files_of(path: Path) -> list[Path]:
    """Return the files to read for a checkpoint, for an index of shards, or for a folder."""
    checkpoint = _main_file(path) if path.is_dir() else path
    if checkpoint.suffix != ".json":
        return [checkpoint]
    try:
        names = sorted(set(json.loads(checkpoint.read_bytes())["weight_map"].values()))
        shards = [checkpoint.with_name(name) for name in names]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ValueError(
            f"{checkpoint.name} is neither weights nor an index of shards: give the model's folder"
        ) from None
    missing = [shard.name for shard in shards if not shard.is_file()]
    if missing:
        raise FileNotFoundError(f"{path} lacks {', '.join(missing)}: download it again")
    return shards


def checkpoints_in(folder: Path) -> list[str]:
    """Name the checkpoints at any depth, except hidden ones, such as those in ``.git``."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    names = (path.as_posix() for path in found if _CHECKPOINT.fullmatch(path.name))
    return sorted(name for name in names if "/." not in f"/{name}")


def _main_file(folder: Path) -> Path:
    if (folder / "adapter_config.json").exists():
        raise ValueError(
            f"{folder} has an adapter: merge it into the model and save that, as with PEFT's "
            "merge_and_unload, or name the model's own file to measure it without the adapter"
        )
    names = [name for name in checkpoints_in(folder) if not _TRAINER_STATE.fullmatch(name)]
    for pattern in _BY_PRECEDENCE:
        matches = [name for name in names if "/" not in name and Path(name).match(pattern)]
        if matches:
            break
    if len(matches) != 1:
        found = ", ".join((matches or names)[:10]) or "none"
        raise ValueError(f"Expected one checkpoint in {folder}, and found {found}: name the file")
    if _SHARD.search(matches[0]):
        raise ValueError(
            f"{folder} has the shard {matches[0]}, but neither the others nor their index: "
            "download it again, or name the file to measure that part alone"
        )
    return folder / matches[0]
