"""The ROC curve, its area and the bootstrap, which the evaluation and the report both use."""
