"""Interactive pages. Python solves the model and writes its formulas; the files in ``script`` evaluate and draw."""
