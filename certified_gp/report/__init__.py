"""Results as people read them: summaries, lessons, pages and CSV."""
