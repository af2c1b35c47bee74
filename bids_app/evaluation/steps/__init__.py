"""What is learnt from one training set: adjust, select, scale, classify, calibrate.

A *target* is what one column of scores learns: -1 and +1 for one class against the others, or the
numbers of a regression. Two classes need one target, and more classes need one each. A *labelling*
is the targets under the true labels or under one permutation of them.
"""
