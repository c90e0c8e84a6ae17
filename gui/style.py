"""How frames and phase look, wherever they are shown."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from napari import Viewer
    from napari.layers import Image, Layer

GAP = 0.03  # between images side by side, as a share of the left one's width
PHASE_LOOK: dict[str, Any] = {"colormap": "viridis"}
LEGIBLE: dict[str, Any] = {"font_size": 9, "box": True, "visible": True}


def dress_canvas(viewer: "Viewer") -> None:
    """A scale bar, and images that fill the canvas whatever its size."""
    from qtpy.QtCore import QTimer

    bar: Any = viewer.canvas.overlays.scale_bar
    bar.update(LEGIBLE | {"position": "bottom_left"})
    viewer.canvas.overlay_tiling.update({"top_right": "vertical"})
    viewer.canvas.events.size.connect(lambda _: QTimer.singleShot(0, lambda: fit(viewer)))


def fit(viewer: "Viewer") -> None:
    viewer.fit_to_view(layers=[layer for layer in viewer.layers if layer.visible], margin=0.02)


def show_colour_bar(layer: "Image") -> None:
    """With the layer's name above it, which holds the unit."""
    name: Any = layer.name_overlay
    name.update(LEGIBLE | {"position": "top_right", "color": "white"})
    layer.colorbar.update(LEGIBLE | {"size": (12, 110)})


def is_phase(layer: "Layer") -> bool:
    return "wavelength_um" in layer.metadata


def beside(left_size: tuple[float, float], height: float) -> tuple[float, float]:
    """Where an image of this height goes: to the right of one at the origin, centred on it."""
    return (left_size[0] - height) / 2, left_size[1] * (1 + GAP)
