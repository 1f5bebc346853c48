"""The checks of `headwater doctor`. They leave nothing behind, and one that fails stops no other."""
