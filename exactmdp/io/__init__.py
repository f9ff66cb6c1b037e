"""Models from other tools and from files, and results to files."""
