"""What users get back: mappings of values, and the results that hold them."""
