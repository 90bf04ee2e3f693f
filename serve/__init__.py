"""Ray Serve: the evaluator over HTTP."""
