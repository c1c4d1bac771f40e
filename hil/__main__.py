from fcs import entry


def main() -> None:
    entry.run("hil.cli")


if __name__ == "__main__":
    main()
