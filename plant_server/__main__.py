from plant_server.cli import main

main()
