"""One module for each feature, with the card of each of its kinds of finding."""
