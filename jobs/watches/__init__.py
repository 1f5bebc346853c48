"""One watch for each feature. A watch observes, and the reconciler applies its updates."""
