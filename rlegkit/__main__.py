"""``python -m rlegkit`` is the ``rlegkit`` command."""

from .cli import main

if __name__ == "__main__":
    main(prog_name="rlegkit")
