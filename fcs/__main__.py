from fcs import entry


def main() -> None:
    entry.run("fcs.cli")


if __name__ == "__main__":
    main()
