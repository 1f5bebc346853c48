"""A local DataHub for the demo and the tests: in memory, over HTTP, and as awkward as the real one."""

from sandbox.datahub.hub import LocalDataHub

__all__ = ["LocalDataHub"]
