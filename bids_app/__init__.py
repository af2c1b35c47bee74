"""Functional brain networks and their cross-validated classification, as a BIDS App."""

__version__ = "0.3.0"
