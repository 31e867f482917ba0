from capcheck.cli.main import main

main()
