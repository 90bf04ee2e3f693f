"""The Jinja templates, one per model call. A user's folder can override any of them by name."""
