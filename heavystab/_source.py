"""Which heavystab this process runs. It is read once, because the files may be upgraded later."""

import hashlib
from importlib import metadata
from pathlib import Path

VERSION = metadata.version("heavystab")  # which pyproject.toml sets
_CODE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
IDENTITY = f"{VERSION} (source {hashlib.sha256(_CODE).hexdigest()[:8]})"
