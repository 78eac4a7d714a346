from benchlib.cli import main

main()
