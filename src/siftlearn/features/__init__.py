"""From a user's columns to the features that models read."""
