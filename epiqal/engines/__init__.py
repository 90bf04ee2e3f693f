"""The engines behind which models stand. Each is imported only when a model that uses it loads."""
