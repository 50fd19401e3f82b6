from cdlearn.cli import main

main()
