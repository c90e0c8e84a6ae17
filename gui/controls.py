"""The small widgets that every panel is made of."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from qtpy.QtGui import QFocusEvent, QValidator
from qtpy.QtWidgets import (
    QComboBox,
    QDoubleSpinBox,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QWidget,
)

from ..optics import InputError
from .drops import DropTarget
from .wording import in_fields

Tone = Literal["plain", "warning", "error"]
TONES = {
    "plain": "",
    "warning": "background: #6b5200; color: white; padding: 4px; border-radius: 3px",
    "error": "background: #8c2626; color: white; padding: 4px; border-radius: 3px",
}


class Message(QLabel):
    """Wrapped text that can be copied. A user's file name in it is never read as markup."""

    def __init__(self, text: str = "") -> None:
        super().__init__()
        self.tone: Tone = "plain"
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setWordWrap(True)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self.setText(text)

    def say(self, text: str, tone: Tone = "plain") -> None:
        self.setText(in_fields(text))
        if tone != self.tone:
            self.tone = tone
            self.setStyleSheet(f"QLabel {{ {TONES[tone]} }}")


class _WheelNeedsFocus(QObject):
    """Scrolling past a field must not change it: it may be the EM gain."""

    def __init__(self, field: QWidget) -> None:
        super().__init__(field)
        field.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        field.installEventFilter(self)

    def eventFilter(self, a0: QObject | None, a1: QEvent | None) -> bool:
        if a1 and a1.type() == QEvent.Type.Wheel and isinstance(a0, QWidget) and not a0.hasFocus():
            a1.ignore()
            return True
        return False


class _Number(QDoubleSpinBox):
    def textFromValue(self, v: float) -> str:
        """Without the zeros at the end, which would crowd out the unit."""
        text = super().textFromValue(v)
        return text.rstrip("0").rstrip(self.locale().decimalPoint()) if self.decimals() else text

    def validate(self, input: str | None, pos: int) -> tuple[QValidator.State, str, int]:
        state, text, pos = super().validate(input, pos)
        return QValidator.State.Acceptable if self._unsets(text) else state, text, pos

    def valueFromText(self, text: str | None) -> float:
        return self.minimum() if self._unsets(text or "") else super().valueFromText(text)

    def _unsets(self, text: str) -> bool:
        return bool(self.specialValueText()) and not text.removesuffix(self.suffix()).strip()

    def focusInEvent(self, e: QFocusEvent | None) -> None:
        """Digits cannot be typed into the word that stands for unset, so they replace it."""
        super().focusInEvent(e)
        if self.text() == self.specialValueText():
            QTimer.singleShot(0, self.selectAll)


def button(text: str, on_click: Callable[[], object], tip: str = "") -> QPushButton:
    made = QPushButton(text)
    made.setToolTip(tip)
    made.clicked.connect(lambda: on_click())
    return made


def number(
    value: float, low: float, high: float, unit: str = "", decimals: int = 0, unset: str = ""
) -> QDoubleSpinBox:
    """With `unset`, the lowest value shows as that word."""
    field = _Number()
    field.setDecimals(decimals)
    field.setRange(low, high)
    field.setValue(value)
    field.setSuffix(f" {unit}" if unit else "")
    field.setSpecialValueText(unset)
    field.setStepType(QDoubleSpinBox.StepType.AdaptiveDecimalStepType)
    field.setAlignment(Qt.AlignmentFlag.AlignCenter)
    field.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    _WheelNeedsFocus(field)
    return field


def value_or_none(field: QDoubleSpinBox) -> float | None:
    return None if field.value() == field.minimum() else field.value()


def choice(items: Iterable[str] = ()) -> QComboBox:
    field = QComboBox()
    field.addItems(list(items))
    field.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    _WheelNeedsFocus(field)
    return field


def line(placeholder: str = "", text: str = "") -> QLineEdit:
    field = QLineEdit(text)
    field.setPlaceholderText(placeholder)
    return field


def row(*widgets: QWidget) -> QWidget:
    """Side by side, in equal shares; a label takes only what it needs."""
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget, 0 if type(widget) is QLabel else 1)
    return holder


class PathField(QWidget):
    """A path that is typed, dropped or browsed for."""

    def __init__(
        self, placeholder: str, *kinds: Literal["file", "folder", "new"], text: str = ""
    ) -> None:
        super().__init__()
        self.line = line(placeholder, text)
        self.line.setAcceptDrops(False)
        DropTarget(self, self.set_path)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self.line, 1)
        for kind in kinds:
            label = "…" if len(kinds) == 1 else f"{kind.capitalize()}…"
            layout.addWidget(button(label, lambda kind=kind: self._browse(kind), "Browse"))

    @property
    def path(self) -> Path | None:
        # Windows' "Copy as path" adds quotes.
        text = self.line.text().strip().strip('"')
        return Path(text).expanduser() if text else None

    def required(self) -> Path:
        if self.path is None:
            raise InputError(f"Fill in the empty field: {self.line.placeholderText()}.")
        return self.path

    def set_path(self, path: Path | str) -> None:
        self.line.setText(str(path))

    def _browse(self, kind: str) -> None:
        start = str(self.path or "")
        if kind == "folder":
            chosen = QFileDialog.getExistingDirectory(self, directory=start)
        elif kind == "file":
            chosen, _ = QFileDialog.getOpenFileName(self, directory=start)
        else:
            options = QFileDialog.Option.DontConfirmOverwrite
            chosen, _ = QFileDialog.getSaveFileName(self, directory=start, options=options)
        if chosen:
            self.set_path(Path(chosen))
