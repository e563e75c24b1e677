"""`python -m prockeep` is the `prockeep` command."""

from prockeep.cli import main

main()
