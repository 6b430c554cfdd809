"""Plug-ins: Python modules that extend a target or bring a new one. Imported only when one is asked for."""
