"""The command line: one thin module per command. Nothing here loads NumPy until a command runs."""
