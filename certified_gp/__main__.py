from certified_gp.cli.app import main

main()
