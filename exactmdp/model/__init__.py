"""Models and policies: reading them, validating them, transforming them, and analysing their graphs."""
