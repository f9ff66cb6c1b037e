"""Where each policy is optimal, when a model has free parameters."""
