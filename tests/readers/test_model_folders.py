"""Each checkpoint in a folder is read, or is named."""

import json

import pytest
import torch
from safetensors.torch import save_file

import heavystab as hs

NEW = {"proj.weight": torch.tensor(hs.sample_stable(1.3, 256, 8, rng=0))}
OLD = {"proj.weight": torch.tensor(hs.sample_stable(2, 256, 8, rng=1))}
ALPHA = hs.tail_index(NEW["proj.weight"]).alpha


def unread(layers):
    return {name for name, reason in layers.attrs["skipped"].items() if "not read" in reason}


def write_shards(folder, save, name, *states):
    stem, suffix = name.split(".")
    shards = [f"{stem}-0000{k + 1}-of-0000{len(states)}.{suffix}" for k in range(len(states))]
    weight_map = {}
    for shard, state in zip(shards, states, strict=True):
        save(state, folder / shard)
        weight_map |= {f"{key} of {shard}": shard for key in state}
    (folder / f"{name}.index.json").write_text(json.dumps({"weight_map": weight_map}))
    return set(shards)


@pytest.mark.parametrize(
    ("save", "name"), [(save_file, "model.safetensors"), (torch.save, "pytorch_model.bin")]
)
def test_a_single_file_wins_over_old_shards(tmp_path, save, name):
    shards = write_shards(tmp_path, save, name, OLD, {"norm.weight": torch.ones(8)})
    save(NEW, tmp_path / name)
    layers = hs.layer_tails(tmp_path)
    assert layers["alpha"].tolist() == pytest.approx([ALPHA])
    assert unread(layers) == shards


def test_shards_of_safetensors_win_over_a_pickle_and_a_shard_outside_the_index_is_named(tmp_path):
    write_shards(tmp_path, save_file, "model.safetensors", NEW, {"norm.weight": torch.ones(8)})
    torch.save(OLD, tmp_path / "pytorch_model.bin")
    save_file(OLD, tmp_path / "model-00003-of-00003.safetensors")
    layers = hs.layer_tails(tmp_path)
    assert layers["alpha"].tolist() == pytest.approx([ALPHA])
    assert unread(layers) == {"pytorch_model.bin", "model-00003-of-00003.safetensors"}


def test_other_weight_files_are_named_at_any_depth(tmp_path):
    save_file(NEW, tmp_path / "model.safetensors")
    savers = {
        "2_Dense/model.safetensors": save_file,
        "runs/1/module.pt": torch.save,
    }
    for name, save in (savers | {".git/old.bin": save_file}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        save(OLD, tmp_path / name)
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "runs" / "loop").symlink_to(tmp_path)
    assert unread(hs.layer_tails(tmp_path)) == set(savers)
    assert not unread(hs.layer_tails(tmp_path / "model.safetensors"))


def test_a_trainers_own_files_are_not_taken_for_the_model(tmp_path):
    torch.save(NEW, tmp_path / "best.pt")
    torch.save(OLD, tmp_path / "training_args.bin")
    torch.save(OLD, tmp_path / "optimizer.pt")
    layers = hs.layer_tails(tmp_path)
    assert layers["alpha"].tolist() == pytest.approx([ALPHA])
    assert unread(layers) == {"training_args.bin", "optimizer.pt"}


def test_a_folder_may_hold_only_the_index_of_a_variant(tmp_path):
    save_file(NEW, tmp_path / "model.fp16-a.safetensors")
    index = {"weight_map": {"proj.weight": "model.fp16-a.safetensors"}}
    (tmp_path / "model.safetensors.index.fp16.json").write_text(json.dumps(index))
    save_file(OLD, tmp_path / "other.safetensors")
    assert hs.layer_tails(tmp_path)["alpha"].tolist() == pytest.approx([ALPHA])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["unet/model.safetensors", "vae/model.safetensors"], "found unet/model.*vae/model"),
        (["a.safetensors", "b.safetensors"], "found a.safetensors, b.safetensors"),
        (["model.safetensors", "adapter_config.json"], "has an adapter"),
        (["model-00001-of-00002.safetensors"], "neither the others nor their index"),
    ],
)
def test_a_folder_without_one_whole_model_is_refused(tmp_path, names, message):
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        save_file(NEW, tmp_path / name)
    with pytest.raises(ValueError, match=message):
        hs.layer_tails(tmp_path)


def test_shards_that_hold_the_same_tensor_are_refused(tmp_path):
    write_shards(tmp_path, save_file, "model.safetensors", NEW, OLD)
    with pytest.raises(ValueError, match=r"two tensors called proj\.weight"):
        hs.layer_tails(tmp_path)
