"""`rtshadow live`: the stream loop, its sources and its sinks."""
