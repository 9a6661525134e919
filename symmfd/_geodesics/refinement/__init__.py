"""The local solver: from routes to the shortest geodesics that they lead to."""
