"""Lay points out by Riemannian Adam on sampled pairs, under any loss, and choose the space.

A step costs the same for each point however many there are, and needs no smooth loss.
"""
