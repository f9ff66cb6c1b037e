"""Numbers: reading them, computing with them on FLINT, deciding their signs, and presenting them in SymPy."""
