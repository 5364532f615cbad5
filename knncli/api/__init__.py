"""Each command as a function that wires the steps together, for the command line and for notebooks."""
