from cimend_cli.main import main

main()
