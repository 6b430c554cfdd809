"""The names under which plug-ins import what `backsaw.machine` holds."""
