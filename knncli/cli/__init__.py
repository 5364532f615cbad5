"""One thin click module per command. NumPy and pandas load only once a command runs."""
