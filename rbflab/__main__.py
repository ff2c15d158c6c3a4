"""``python -m rbflab``."""

from rbflab.cli import main

main(prog_name="rbflab")
