from darkfactory.adapters.garbage import collect_rarely


def main() -> None:
    collect_rarely()
    from darkfactory.cli.main import run_command

    run_command()


if __name__ == "__main__":
    main()
