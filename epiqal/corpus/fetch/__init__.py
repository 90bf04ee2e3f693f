"""Download open articles as JATS from PLOS and Europe PMC."""
