"""The manual's tables of parameters and presets, written from the code as Markdown."""

from itertools import product
from pkgutil import resolve_name
from typing import Any

from heavystab.nets.architectures import MODELS
from heavystab.nets.sources import NAMED
from heavystab.studies.causes import study as causes
from heavystab.studies.networks import figure2, presets
from heavystab.studies.networks.study import NetworkStudy
from heavystab.studies.synthetic import study as synthetic


def markdown(rows: list[list[str]]) -> str:
    """Return a table whose first row is its heading."""
    heading, *body = rows
    lines = [heading, ["---"] * len(heading), *body]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def parameters(study_name: str) -> str:
    """List the parameters of a study, such as ``networks.study.NetworkStudy``."""
    study = resolve_name(f"heavystab.studies.{study_name}")
    rows = [["Name and default", "Meaning"]]
    for name, default in study.defaults().items():
        rows.append([f"`{name}`: {default}", study.model_fields[name].description])
    return markdown(rows)


def synthetic_presets() -> str:
    """List what each preset of ``03_synthetic`` sets."""
    listed = {name: synthetic.PRESETS[name] for name in ("quick", "paper", "published")}
    return _side_by_side("Parameter", listed)


def cause_presets() -> str:
    """List what each preset of ``10_causes`` sets."""
    return _side_by_side("Parameter", causes.PRESETS)


def presets_of_network(dataset: str, model: str) -> str:
    """List what each preset of ``04_nets`` sets for one data set and model."""
    listed = {name: _preset(name, dataset, model) for name in presets.NAMES}
    for preset in listed.values():
        del preset["lrs"]  # which have a table of their own
    return _side_by_side(f"`{dataset}`, `{model}`", listed)


def learning_rates() -> str:
    """List the learning rates of each preset of ``04_nets``."""
    rows = [["Panel", "`quick`, η", "`laptop`, η", "`paper`, η/b"]]
    for dataset, model in product(NAMED, MODELS):
        quick = _preset("quick", dataset, model)["lrs"]
        laptop = _preset("laptop", dataset, model)["lrs"]
        paper = presets.paper_ratios(NetworkStudy(dataset=dataset).family, model)
        rows.append([figure2.title(dataset, model), *map(_written, (quick, laptop, paper))])
    return markdown(rows)


def _preset(name: str, dataset: str, model: str) -> dict[str, Any]:
    family = NetworkStudy(dataset=dataset).family
    return presets.settings(name, family, model, other_images=dataset != family)


def _side_by_side(corner: str, listed: dict[str, dict[str, Any]]) -> str:
    rows = [[corner, *(f"`{name}`" for name in listed)]]
    for name in next(iter(listed.values())):
        rows.append([f"`{name}`", *(_written(preset[name]) for preset in listed.values())])
    return markdown(rows)


def _written(value: Any) -> str:
    if value is None:
        return "all"
    if isinstance(value, tuple):
        return ", ".join(map(_written, value))
    if isinstance(value, str | bool):
        return str(value).lower()
    return f"{value:,}" if isinstance(value, int) else f"{value:g}"


DIRECTIVES = {
    "parameters": parameters,
    "synthetic-presets": synthetic_presets,
    "cause-presets": cause_presets,
    "network-presets": presets_of_network,
    "learning-rates": learning_rates,
}
