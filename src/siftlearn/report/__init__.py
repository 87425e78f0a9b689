"""Results as terminal text, HTML and pictures."""
