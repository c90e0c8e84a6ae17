"""Small plots that suit napari's dark and light themes."""

from collections.abc import Mapping
from typing import Any

import pyqtgraph as pg
from numpy.typing import ArrayLike
from qtpy.QtCore import QEvent, QSize
from qtpy.QtWidgets import QApplication

COLOURS = ("#4aa3ff", "#ffa53d", "#4cc38a", "#e5609b", "#b08cff", "#d4c94a")
FILLED: dict[str, Any] = {"fillLevel": 0, "brush": "#4aa3ff50"}
AXIS_COLOUR = "#8f969e"


class Plot(pg.PlotWidget):
    def __init__(self, x_label: str = "", y_label: str = "", height: int = 190) -> None:
        super().__init__(enableMenu=False)
        self.setBackground(None)
        self.setFixedHeight(height)
        self.area: Any = self.getPlotItem()
        self.area.setMouseEnabled(False, False)
        self.area.hideButtons()
        self.area.layout.setContentsMargins(0, 6, 8, 4)
        for side, label in (("bottom", x_label), ("left", y_label)):
            axis = self.area.getAxis(side)
            axis.enableAutoSIPrefix(False)
            axis.setStyle(maxTickLevel=1, tickLength=3, autoExpandTextSpace=False, tickTextWidth=42)
            axis.setPen(AXIS_COLOUR)
            axis.setTextPen(AXIS_COLOUR)
            axis.setLabel(label or None, color=AXIS_COLOUR)
        self.curves: dict[str, Any] = {}

    def sizeHint(self) -> QSize:
        return QSize(0, self.minimumHeight())

    def add_legend(self) -> None:
        self.area.addLegend(offset=(-4, -4), labelTextColor=AXIS_COLOUR, verticalSpacing=-6)

    def show_curves(self, curves: Mapping[str, tuple[ArrayLike, ArrayLike]], **style: Any) -> None:
        """Curves keep their colour by name; those not named are removed."""
        for name in self.curves.keys() - curves.keys():
            self.area.removeItem(self.curves.pop(name))
        for index, (name, (x, y)) in enumerate(curves.items()):
            if name not in self.curves:
                self.curves[name] = self.area.plot(name=name, pen=COLOURS[index % len(COLOURS)])
            self.curves[name].setData(x, y, **style)
        # Left to the painting, each of these steps would ask for the whole window once more.
        self.area.getViewBox().prepareForPaint()
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
