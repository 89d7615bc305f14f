"""Every figure of the tree: edges, shares, paths, and mixtures that agree across levels."""
