"""Models of a rating: one latent score, cut into levels by thresholds."""
