"""PDF through PyMuPDF: lines, then furniture and floats, then reading order, then sections."""
