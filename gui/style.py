"""How frames and phase look, wherever they are shown."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from napari import Viewer
    from napari.layers import Image, Layer

GAP = 0.03  # between images side by side, as a share of the left one's width
COLOUR_BAR_PX, EDGE_PX = 60, 12
LEAST_WINDOW = (1366, 820)
PHASE_LOOK: dict[str, Any] = {"colormap": "viridis"}
LEGIBLE: dict[str, Any] = {"font_size": 9, "box": True, "visible": True}


def fill_small_screen(main: Any) -> None:
    """napari's own first size leaves no room for two images beside the panels."""
    room = main.screen().availableSize() - (main.frameSize() - main.size())
    main.resize(main.size().expandedTo(type(room)(*LEAST_WINDOW)).boundedTo(room))


def dress_canvas(viewer: Viewer) -> None:
    """A scale bar, and images that fill the canvas whatever its size."""
    from qtpy.QtCore import QTimer

    bar: Any = viewer.canvas.overlays.scale_bar
    bar.update(LEGIBLE | {"position": "bottom_left"})
    viewer.canvas.overlay_tiling.update({"bottom_right": "vertical"})
    viewer.canvas.events.size.connect(lambda _: QTimer.singleShot(0, lambda: fit(viewer)))


def fit(viewer: Viewer) -> None:
    """Fills the canvas, but for a margin at the right that keeps the colour bar off the image."""
    from napari.layers import Image

    shown = [layer for layer in viewer.layers if layer.visible and isinstance(layer, Image)]
    if not shown or viewer.dims.ndisplay != 2:
        return
    (top, left), (bottom, right) = viewer.layers.get_extent(shown).world[:, -2:].tolist()
    margin = COLOUR_BAR_PX if any(map(is_phase, shown)) else 0
    height, width = viewer.canvas.size
    camera = viewer.scene.camera
    camera.zoom = min(
        max(height - EDGE_PX, 1) / max(bottom - top, 1e-9),
        max(width - EDGE_PX - margin, 1) / max(right - left, 1e-9),
    )
    camera.center = (top + bottom) / 2, (left + right + margin / camera.zoom) / 2


def show_colour_bar(layer: Image) -> None:
    """With the layer's name next to it, which holds the unit."""
    name: Any = layer.name_overlay
    name.update(LEGIBLE | {"position": "bottom_right", "color": "white"})
    layer.colorbar.update(LEGIBLE | {"position": "bottom_right", "size": (12, 110)})


def is_phase(layer: Layer) -> bool:
    return "wavelength_um" in layer.metadata


def beside(left_size: tuple[float, float], height: float) -> tuple[float, float]:
    """Where an image of this height goes: to the right of one at the origin, centred on it."""
    return (left_size[0] - height) / 2, left_size[1] * (1 + GAP)
