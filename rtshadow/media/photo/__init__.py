"""Reading and writing photos, with one module for each format."""
