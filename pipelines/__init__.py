"""Where the stages of the method run: Ray Data pipelines for ingest, build and evaluate."""
