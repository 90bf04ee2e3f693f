"""One HTML file for a build, an evaluation or both, with its tables and charts as files for a paper."""
