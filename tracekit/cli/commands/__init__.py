"""One module for each command. Each defines `command`, a function or a `typer.Typer` group."""
