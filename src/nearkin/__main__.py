"""``python -m nearkin`` is the ``nearkin`` command."""

from nearkin.cli import main

if __name__ == "__main__":
    main()
