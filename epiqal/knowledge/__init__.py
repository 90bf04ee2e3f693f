"""Knowledge for subset B: find the diseases of an article, link them to graphs, and retrieve triples."""
