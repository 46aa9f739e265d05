from cltrace.commands import inherited


def main() -> None:
    inherited.read_notes()  # first, since it may say where click is
    from cltrace.commands.main import main as command

    command(prog_name="cltrace")


if __name__ == "__main__":
    main()
