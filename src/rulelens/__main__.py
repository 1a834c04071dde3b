"""Runs the command for ``python -m rulelens``."""

from rulelens.cli import console

if __name__ == "__main__":
    raise SystemExit(console())
