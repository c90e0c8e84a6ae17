"""What the user typed and chose, kept for the next start."""

from collections.abc import Callable

from qtpy.QtCore import QSettings
from qtpy.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QLineEdit

from ..storage import user_folder
from .controls import PathField

Field = QCheckBox | QComboBox | QDoubleSpinBox | QLineEdit | PathField

# The format's version is in the name, so releases never read one another's settings wrongly.
FILE_NAME = "window-1.ini"


class Preferences:
    def __init__(self) -> None:
        self._store = QSettings(str(user_folder() / FILE_NAME), QSettings.Format.IniFormat)

    def get(self, key: str) -> str | None:
        value = self._store.value(key)
        return value if isinstance(value, str) else None

    def set(self, key: str, value: object) -> None:
        self._store.setValue(key, str(value))

    def remember(self, section: str, **fields: Field) -> None:
        """Gives each field its saved value, if that still suits it, and saves each change."""
        for name, field in fields.items():
            key = f"{section}/{name}"
            widget = field.line if isinstance(field, PathField) else field
            meta = widget.metaObject()
            assert meta is not None
            value = meta.userProperty()  # Qt's name for whatever the user edits in a widget
            if (saved := self.get(key)) is not None:
                value.write(widget, saved)
            _on_change(widget, lambda k=key, w=widget, v=value: self.set(k, v.read(w)))

    def save(self) -> None:
        self._store.sync()


def _on_change(
    widget: QCheckBox | QComboBox | QDoubleSpinBox | QLineEdit, call: Callable[[], None]
) -> None:
    if isinstance(widget, QCheckBox):
        changed = widget.toggled
    elif isinstance(widget, QComboBox):
        changed = widget.currentTextChanged
    else:
        changed = widget.textChanged
    changed.connect(lambda _: call())
