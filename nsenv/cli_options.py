"""What commands share, those that come from entry points included. Nothing here is slow to load."""

from nsenv.benchmark.settings import parse_settings

__all__ = ["parse_settings"]
