"""The version, which a test keeps equal to the npm package's and the wheel's."""

VERSION = "0.3.0"
