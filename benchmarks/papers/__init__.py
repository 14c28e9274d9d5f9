"""The two papers' experiments, remade with our data."""
