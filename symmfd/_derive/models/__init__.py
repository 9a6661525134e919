"""The charts of constant curvature that are recognised, up to scale, shift and order.

A model reads its constants off the formulas. It applies only when the whole metric is then proved
equal to the model's, and the domain holds every shortest path of the model's space.
"""
