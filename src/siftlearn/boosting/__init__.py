"""Boosting: one loop, into which losses and sources of splits plug."""
