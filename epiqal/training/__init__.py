"""What the two trained models learn from, and how they are judged. The trainer itself is the `train` package."""
