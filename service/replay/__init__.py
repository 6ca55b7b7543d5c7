"""Playing a drive through the pipeline, and what comes of it: events, the summary and the output files."""
