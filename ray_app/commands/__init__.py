"""One module per command. Each imports Ray and torch only once it runs."""
