"""Reading the files that users name: size limits, text encodings and plain SQL."""
