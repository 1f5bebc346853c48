"""The front door: commands, settings and routes. The only package that builds clients and engines."""
