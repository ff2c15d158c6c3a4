"""How a notebook and the runner talk without touching the notebook's outputs.

The runner gives each kernel a private folder, and each topic is a file in it. Outside the
runner there is no folder, and nothing is said.
"""

import os
from pathlib import Path

FOLDER = "RBFLAB_CHANNEL"
SCHEDULER = "RBFLAB_SCHEDULER"


def send(topic: str, text: str, folder: Path | None = None, append: bool = False) -> None:
    """Replace the text of a topic, or add to it."""
    if place := folder or os.environ.get(FOLDER):
        with Path(place, topic).open("a" if append else "w", encoding="utf-8") as file:
            file.write(text)


def receive(topic: str, folder: Path | None = None) -> str:
    """Return the text of a topic; it is empty before the first word, and during a rewrite."""
    place = folder or os.environ.get(FOLDER)
    if place and Path(place, topic).exists():
        return Path(place, topic).read_text(encoding="utf-8")
    return ""
