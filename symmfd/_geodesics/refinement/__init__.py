"""The local solver: take routes to the geodesics that they lead to, and keep the shortest."""
