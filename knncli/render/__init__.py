"""Step 5: results as text, tables, pictures and DataFrames. Nothing here prints."""
