"""What the names of a model's tensors say."""

import math
import re
from collections import defaultdict

from heavystab.readers.models.tensors import Shape, Tensor

# A weight's module, its own name there, and the ending that marks one of its stored parts.
_WEIGHT = re.compile(
    r"""(?P<module>(.*[./])?)
    (?P<leaf>weight_[ih][hr](_l\d+)?(_reverse)? | ((in|[qkv])_proj_)?weight
    | ((recurrent|depthwise|pointwise)_)?kernel | embeddings?$)
    (?P<ending>_[^./]+ | \..+ | )""",
    re.VERBOSE,
)
_FROM_A_FRAMEWORK = re.compile(r"[./][A-Za-z_]|^arr_|^(weight|kernel)(_[a-z]|$)")
_HARMLESS = re.compile(r".*bias.*|running_\w+|weight_(format|shape)")
_ADAPTER = re.compile(
    r"(?i)(\b|_)((lora|dora|lokr|hada|vera|ia3|oft)[ab]?|base_layer|modules_to_save)(\b|_)"
)
_COPY = re.compile(r"(?i)(\b|_)(ema|swa|averaged?|teacher|opt_state)(\b|_)")
_PREFIX = re.compile(r"(?<![^.])(module|_orig_mod)\.")  # from DataParallel and torch.compile


def without_prefixes(tensors: dict[str, Tensor]) -> dict[str, str]:
    """Return the name under which to report each tensor."""
    short = {name: _PREFIX.sub("", name) for name in tensors}
    return short if len(set(short.values())) == len(short) else {name: name for name in tensors}


def parts_of_weights(tensors: dict[str, Tensor]) -> dict[str, dict[str, str]]:
    """Return, for each weight, the names of the tensors that may change it, by their endings."""
    parts: dict[str, dict[str, str]] = defaultdict(dict)
    others = []
    for name in tensors:
        match = _WEIGHT.fullmatch(name.removesuffix(":0"))
        if not match:
            others.append(name)
        elif not _HARMLESS.fullmatch(match["leaf"] + match["ending"]):
            module = match["module"].removesuffix("parametrizations.")
            parts[module + match["leaf"]][match["ending"]] = name

    for name in others:
        leaf = re.split("[./]", name)[-1]
        module = name.removesuffix(leaf)
        beside = parts.get(f"{module}weight") or parts.get(f"{module}kernel")
        if not beside or _HARMLESS.fullmatch(leaf):
            continue
        # One number, such as a count or a gain, moves no tail index, but codes need their scale.
        is_scale = leaf in ("scale", "SCB") and tensors[beside.get("", name)].has_eight_bits
        if is_scale or (module and math.prod(tensors[name].shape) > 1):
            beside[leaf] = name
    for name, tensor in tensors.items():  # a layer within a layer may add to it, as an adapter does
        outer = re.sub(r"(?<=\.)[^.]+\.weight$", "weight", name)
        if outer != name and outer in parts and len(tensor.shape) > 1:
            parts[outer][name] = name
    return parts


def are_bare_matrices(tensors: dict[str, Tensor]) -> bool:
    """Say whether a dict holds only matrices, under names that no framework gave them."""
    are_matrices = all(tensor.is_float and tensor.is_matrix for tensor in tensors.values())
    return are_matrices and not any(map(_FROM_A_FRAMEWORK.search, tensors))


def bias_of(weight: str, tensors: dict[str, Tensor]) -> Shape | None:
    """Return the shape of a weight's bias, if it has one."""
    name = re.sub(r"weight(?=[^./]*$)|kernel$", "bias", weight)
    return tensors[name].shape if name != weight and name in tensors else None


def require_no_adapter(tensors: dict[str, Tensor]) -> None:
    """Refuse a model whose layers apply more than their own weights."""
    name = next(filter(_ADAPTER.search, tensors), None)
    if name:
        raise ValueError(
            f"The model has an adapter ({name}): merge it into the weights first, as with PEFT's "
            "merge_and_unload"
        )


def require_one_copy(shapes: dict[str, Shape]) -> None:
    """Refuse layers beside a copy of themselves, such as their moving average."""
    copies = list(filter(_COPY.search, shapes))
    copied = {shapes[name] for name in copies}
    originals = {shape for name, shape in shapes.items() if not _COPY.search(name)}
    if copies and copied <= originals:
        raise ValueError(
            f"The model holds a second copy of its layers, such as {copies[0]}: pass the module "
            "that you mean, or a dict with only its tensors"
        )
