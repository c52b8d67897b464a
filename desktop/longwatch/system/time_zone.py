"""The user's time zone."""

import warnings


def zone_name() -> str:
    """Return the local zone's name, such as `Europe/Oslo`, or `UTC` where the system does not say."""
    import tzlocal

    try:
        with warnings.catch_warnings(action="ignore"):
            return tzlocal.get_localzone_name() or "UTC"
    except (LookupError, ValueError, OSError):
        return "UTC"
