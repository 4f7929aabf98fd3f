"""The control panel and the picture-only page: a local web server and what it serves."""
