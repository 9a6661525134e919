"""The charts of constant curvature that are recognised, each with its distance.

A model reads its constants off the metric at one point. It applies only when the whole metric is
then proved equal to the model's, and the domain holds every shortest path of the model's space.
"""
