"""The frame of a cube: its Zarr metadata and coordinates, which follow from the manifest alone."""

import warnings
from typing import Any

import numpy as np

from taxosim.simulation.store import chunks
from taxosim.simulation.store.chunks import COORDINATE_LENGTH, SAMPLE
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.variables import Output


def conform(folder: Folder, manifest: Manifest) -> None:
    """Write every file of the frame that is not as the manifest implies.

    This one step creates, extends and mends a cube, and can be killed and repeated. The group's
    consolidated metadata goes last, so a reader sees the old cube or the new, never a mixture.
    """
    for index in manifest.coordinate_chunks:
        # Numbered to the chunk's end, past the target, so that an extension only adds files.
        rows = np.arange(index * COORDINATE_LENGTH, (index + 1) * COORDINATE_LENGTH, dtype=np.int64)
        numbers = chunks.encode_numbers(manifest.shard.samples(rows))
        folder.ensure({folder.chunk(SAMPLE.name, index): numbers})
    files = {folder.cube / key: content for key, content in _describe(manifest).items()}
    group = {folder.cube / "zarr.json": files.pop(folder.cube / "zarr.json")}
    folder.ensure(files)
    folder.ensure(group)


def _describe(manifest: Manifest) -> dict[str, bytes]:
    """The metadata and the labels as Zarr writes them, by key."""
    import zarr
    from zarr.errors import ZarrUserWarning

    store: dict[str, Any] = {}
    group = zarr.create_group(store, attributes=manifest.attributes)
    _create(group, SAMPLE, SAMPLE.name, manifest.target, COORDINATE_LENGTH)
    for variable in manifest.arrays:
        _create(group, variable, SAMPLE.name, manifest.target, manifest.chunk_length)
    for dim, values in manifest.labels.items():
        variable = Output(dim, dim, dtype="str" if values.dtype == object else values.dtype.name)
        _create(group, variable, dim, len(values), len(values))[:] = values
    with warnings.catch_warnings():
        # Zarr 3 has not standardised consolidated metadata, but xarray warns without it.
        warnings.simplefilter("ignore", ZarrUserWarning)
        zarr.consolidate_metadata(store)
    return {key: buffer.to_bytes() for key, buffer in store.items()}


def _create(group: Any, variable: Output, dim: str, size: int, length: int) -> Any:
    from zarr.codecs import BloscCodec, Crc32cCodec, ZstdCodec

    shuffling = BloscCodec(cname="zstd", clevel=chunks.ZSTD_LEVEL, shuffle="shuffle")
    packing = shuffling if variable is SAMPLE else ZstdCodec(level=chunks.ZSTD_LEVEL)
    return group.create_array(
        variable.name,
        shape=(size, *variable.shape),
        chunks=(length, *variable.shape),
        dtype=str if variable.dtype == "str" else variable.dtype,
        fill_value=variable.missing,
        compressors=[packing, Crc32cCodec()],
        chunk_key_encoding={"name": "default", "separator": "."},
        dimension_names=[dim, *variable.dims],
        attributes=variable.attributes,
        config={"write_empty_chunks": True},
    )
