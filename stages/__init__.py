"""The types that pass between stages, and the stages that work on small arrays."""
