"""The napari windows and widgets, with no logic of their own."""
