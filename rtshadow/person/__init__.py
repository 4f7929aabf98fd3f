"""Where the light of `brighten` and `warmth` falls. It all works on small NumPy arrays, for any backend."""
