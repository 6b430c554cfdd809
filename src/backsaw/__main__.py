"""`python -m backsaw`."""

from backsaw.cli.main import main

main()
