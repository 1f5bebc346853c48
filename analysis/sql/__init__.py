"""What SQL means: which columns it reads for what, and how two versions differ."""
