"""`python -m limbtrack`, which is also how `torchrun -m limbtrack train` starts."""

from limbtrack.cli import main

if __name__ == "__main__":
    main()
