"""`python -m railsight.service` is the `railsight` command."""

from .cli import main

if __name__ == "__main__":
    main()
