"""Readers that turn article files into `Article` records."""
