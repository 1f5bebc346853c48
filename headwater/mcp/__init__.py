"""What agents may do, over the Model Context Protocol: ask, and propose."""
