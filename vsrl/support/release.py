"""The version of vsrl, which the package's metadata takes from here."""

VERSION = "0.3.0"
