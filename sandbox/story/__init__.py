"""The demo's story: a made-up shop, and the side panel that steps through it."""
