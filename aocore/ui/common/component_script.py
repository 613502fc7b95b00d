"""The script of a browser component that keeps its state from one run of a page to the next."""

from pathlib import Path

from aocore.ui.common.session import ASSETS_DIR


def component_script(*files: Path) -> str:
    """Join a component's files into one module. One defines `render`: see lifecycle.js."""
    return "\n".join(f.read_text(encoding="utf-8") for f in (*files, ASSETS_DIR / "lifecycle.js"))
