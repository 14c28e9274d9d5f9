"""Parts that several kinds of target use."""
