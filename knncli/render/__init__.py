"""Step 5: results become text, tables and charts."""
