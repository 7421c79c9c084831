"""An abstract interpreter for Python. What tensors do is left to the `World` that a run is given."""
