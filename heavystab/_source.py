"""Which heavystab this process runs. It is read once, because the files may be upgraded later."""

import hashlib
from importlib import metadata
from pathlib import Path


def source_hash(folder: Path) -> str:
    """Hash the Python files in a folder. A hidden one, such as an editor's lock, is not code."""
    code = b"".join(path.read_bytes() for path in sorted(folder.rglob("[!.]*.py")))
    return hashlib.sha256(code).hexdigest()[:8]


VERSION = metadata.version("heavystab")  # which pyproject.toml sets
IDENTITY = f"{VERSION} (source {source_hash(Path(__file__).parent)})"
