"""The `prockeep` command."""


def main() -> None:
    from prockeep.cli.app import run

    run()
