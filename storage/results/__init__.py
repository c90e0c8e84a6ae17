"""Phase results on their own, one module a format: OME-Zarr, ImageJ TIFF and NumPy.

`save_result` and `open_result` choose the format by the name's ending.
"""
