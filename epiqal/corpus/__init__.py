"""Readers that turn article files into `Article` records."""

from epiqal.corpus.reading import read_file

__all__ = ["read_file"]
