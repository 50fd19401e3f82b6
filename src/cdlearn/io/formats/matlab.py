"""MATLAB's files: v5 to v7 through SciPy, and v7.3, which is HDF5."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse

from cdlearn._utils.types import Array
from cdlearn.errors import InputError, listing
from cdlearn.io.file_table import FileTable, Hints
from cdlearn.io.formats.arrays import check_shapes, to_table
from cdlearn.notes import Note

Variables = dict[str, Array | None]  # None for what only MATLAB can read
_ADVICE = "Save strings and categories with cellstr, and tables with table2array."


def read(path: Path, hints: Hints) -> FileTable:
    """Read a .mat file of any version."""
    import h5py

    variables = _read_hdf5(path) if h5py.is_hdf5(path) else _read_v5(path)
    unreadable = listing(name for name, array in variables.items() if array is None)
    remark = (
        f"Left out, as only MATLAB can read them: {unreadable}. {_ADVICE}" if unreadable else ""
    )
    try:
        table = to_table(
            path, {name: array for name, array in variables.items() if array is not None}, hints
        )
    except InputError as error:
        raise InputError(f"{error} {remark}".strip()) from None
    if remark:
        table.notes.append(Note("variables-left-out", remark))
    return table


def _read_v5(path: Path) -> Variables:
    try:
        check_shapes(path, [shape for _, shape, _ in io.whosmat(path)])
        pieces: list[Any] = [path]
    # SciPy cannot list objects, such as strings. It loads them all under one name, so part them.
    except TypeError:
        with path.open("rb") as file:
            pieces = [piece for _, piece in io.matlab.varmats_from_mat(file)]
    loaded = (
        item
        for piece in pieces
        for item in io.loadmat(piece, spmatrix=False).items()
        if not item[0].startswith("__")
    )
    stored = {_true_name(name, value): value for name, value in loaded}
    for name, value in list(stored.items()):
        # A struct's fields count as variables.
        if type(value) is np.ndarray and value.dtype.names and value.size == 1:
            fields = {field: value.flat[0][field] for field in value.dtype.names}
            stored = fields | {other: kept for other, kept in stored.items() if other != name}
    check_shapes(path, [np.shape(value) for value in stored.values()])
    return {name: _plain(value) for name, value in stored.items()}


def _true_name(key: str, value: Any) -> str:
    if key == "None" and isinstance(value, io.matlab.MatlabOpaque):
        return value.flat[0][0].decode()
    return key


def _plain(value: Any) -> Array | None:
    if sparse.issparse(value):
        return _dense(value)
    if type(value) is not np.ndarray or value.dtype.names:
        return None
    if value.dtype != object:
        return value
    if not all(
        type(cell) is np.ndarray and cell.size <= 1 and cell.dtype.kind != "O"
        for cell in value.flat
    ):
        return None
    return np.array([cell.item() if cell.size else "" for cell in value.flat]).reshape(value.shape)


def _read_hdf5(path: Path) -> Variables:
    import h5py

    def members(group: Any) -> dict[str, Any]:
        linked = (
            name for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink)
        )
        return {name: group[name] for name in linked if not name.startswith("#")}

    with h5py.File(path, "r") as file:
        nodes = members(file)
        for name, node in list(nodes.items()):
            if isinstance(node, h5py.Group) and node.attrs.get("MATLAB_class") == b"struct":
                nodes = members(node) | {
                    other: kept for other, kept in nodes.items() if other != name
                }
        thin = [node for node in nodes.values() if "MATLAB_sparse" in node.attrs]
        parts = [*(part for node in thin for part in node.values()), *nodes.values()]
        check_shapes(
            path, [*map(_sparse_shape, thin), *(getattr(part, "shape", ()) for part in parts)]
        )
        return {name: _from_node(path, node) for name, node in nodes.items()}


def _from_node(path: Path, node: Any) -> Array | None:
    """HDF5 holds MATLAB's arrays transposed."""
    if "MATLAB_sparse" in node.attrs:
        values, rows = (
            node[part][()] if part in node else np.zeros(0, int) for part in ("data", "ir")
        )
        return _dense(sparse.csc_array((values, rows, node["jc"][()]), _sparse_shape(node)))
    if not hasattr(node, "dtype") or "MATLAB_object_decode" in node.attrs:
        return None
    kind = node.attrs.get("MATLAB_class")
    if kind == b"char":
        return np.array(["".join(map(chr, row)) for row in np.atleast_2d(node[()].T)])
    if kind == b"cell" and node.dtype == object:
        cells = [node.file[reference] for reference in node[()].flat]
        check_shapes(path, [getattr(cell, "shape", ()) for cell in cells])
        if all(cell.attrs.get("MATLAB_class") == b"char" for cell in cells):
            return np.array(["".join(map(chr, cell[()].flat)).strip("\0") for cell in cells])
    return node[()].T if node.dtype.kind in "biuf" else None


def _sparse_shape(node: Any) -> tuple[int, int]:
    return int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1


def _dense(array: Any) -> Array:
    compressed = sparse.csc_array(array)
    compressed.check_format(full_check=True)  # toarray() trusts the indices
    return compressed.toarray()
