"""Two audits of the same images: where the answers changed, and where the evidence moved."""
