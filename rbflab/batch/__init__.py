"""Running notebooks: one runner behind ``reproduce``, ``report`` and ``sweep``."""
