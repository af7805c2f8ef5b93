"""``python -m hepstatlim`` is the ``hepstatlim`` command."""

from hepstatlim.cli.app import main

if __name__ == "__main__":
    main()
