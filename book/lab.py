"""The configuration with which ``make lab`` starts JupyterLab."""

import json
from pathlib import Path
from typing import Any


def keep_stored_figures(model: dict[str, Any], path: str, contents_manager: Any) -> None:
    """Keep the stored outputs of a chapter that the light install cannot run.

    Run All clears every output before the chapter can refuse, and autosave would store that.
    """
    file = Path(contents_manager.root_dir, path)
    if model["type"] != "notebook" or not file.is_file():
        return
    cells = [cell for cell in model["content"]["cells"] if cell["cell_type"] == "code"]
    errors = [output.get("evalue", "") for cell in cells for output in cell["outputs"]]
    if not any("needs the full install" in error for error in errors):
        return
    stored = {cell.get("id"): cell for cell in json.loads(file.read_bytes())["cells"]}
    for cell in cells:
        before = stored.get(cell.get("id"), {})
        cell["outputs"] = before.get("outputs", [])
        cell["execution_count"] = before.get("execution_count")


c = get_config()  # noqa: F821
c.LabApp.default_url = "/lab/tree/notebooks"
c.ContentsManager.pre_save_hook = keep_stored_figures
