"""One module per command, wiring the steps together. Nothing here prints or exits."""
