"""Step 2: a table's columns become points with a distance between them."""
