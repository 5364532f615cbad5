"""Step 4: turn neighbours into votes, scores, settings and recommendations."""
