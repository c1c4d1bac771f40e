from fcs import entry


def main() -> None:
    entry.run("plant_server.cli")


if __name__ == "__main__":
    main()
