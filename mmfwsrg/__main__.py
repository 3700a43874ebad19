from mmfwsrg.cli.main import main

main()
