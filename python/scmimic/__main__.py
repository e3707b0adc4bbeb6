"""`python -m scmimic`."""

from ._cli import main

main()
