"""Pages, reports and exports that show what the pipeline saw."""
