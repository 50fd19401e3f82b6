"""Let `python -m cdlearn` stand for the command."""

from cdlearn.cli import main

main()
