"""Where a frame's pixels are processed: one folder for each backend, and the choice between them."""
