"""Applies a trained model to new scans: whom it can judge, their scores, and its adaptation."""
