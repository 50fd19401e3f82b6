"""Let `python -m cdlearn` stand for the command."""

from cdlearn.cli import main

if __name__ == "__main__":
    main()
