"""Lay points out on a manifold so that their distances follow given dissimilarities.

targets -> starts -> stress and relaxation, in the order that `fitting` calls them.
"""
