"""The compiled inner loops: the t-test, shrunken centroids, the lasso and the linear SVM.

Throughout, `in_training` holds 1.0 for each training sample and 0.0 for each sample left out.
"""
