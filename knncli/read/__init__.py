"""Step 1: files, pipes and frames become tables of cells."""
