"""TIFF, through tifffile, which keeps 16-bit colour and every page."""

import io
import struct
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import tifffile
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from tifffile import COMPRESSION, DATATYPE, EXTRASAMPLE, PHOTOMETRIC

from rtshadow.errors import InputError
from rtshadow.media.orientation import Orientation
from rtshadow.media.photo.formats import RAW_REFUSAL
from rtshadow.media.photo.metadata import (
    metadata_parts,
    photoshop_parts,
    read_iptc,
    resolution_parts,
    tag_parts,
)
from rtshadow.media.photo.page import Page, Photo, check_size, check_total, make_page, rescaled, samples
from rtshadow.media.photo.palette import to_indexed
from rtshadow.media.photo.thumbnails import clean_photoshop, clean_xmp

_COLOURS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 3,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_PHOTOMETRICS = {1: PHOTOMETRIC.MINISBLACK, 3: PHOTOMETRIC.RGB, 4: PHOTOMETRIC.SEPARATED}
_KEPT_COMPRESSIONS = (COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.ZSTD)
_MAX_SAMPLES = 8

_ORIENTATION, _XMP, _PHOTOSHOP, _ICC, _LAYERS, _DNG_VERSION = 274, 700, 34377, 34675, 37724, 50706
_IPTC = 33723
#: Description, make, model, software, date, artist and copyright: the texts that EXIF shares with TIFF.
_TEXTS = (270, 271, 272, 305, 306, 315, 33432)
#: Tags that lay out the old pixels, or that `write` makes from the page's fields.
_REWRITTEN = {*tifffile.TIFF.TAG_FILTERED, 255, 280, 281, 282, 283, 288, 289, 292, 293, 296, 320, 347}
_REWRITTEN |= {*range(512, 533), _XMP, _ICC, _LAYERS}
#: tifffile writes no EXIF or GPS directory. These free tags, which sort the same, hold their place.
_PLACEHOLDER_TAGS = {ExifTags.IFD.Exif: 34666, ExifTags.IFD.GPSInfo: 34854}


def read(data: bytes) -> Photo:
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        everything = [page.aspage() for page in file.pages]
        nested = [child.aspage() for page in everything for child in page.pages or ()]
        sensor = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
        if any(page.photometric in sensor or _DNG_VERSION in page.tags for page in everything + nested):
            raise InputError(*RAW_REFUSAL)
        # Reduced pages are thumbnails, and would keep the old picture.
        pages = [page for page in everything if not page.is_reduced] or everything
        file.filehandle.seek(file.pages.next_page_offset or 0)
        if not pages or any(file.filehandle.read(file.tiff.offsetsize)):
            raise InputError("the file is damaged or truncated")
        for page in pages:
            _check(page, len(data))
        check_total(sum(page.imagewidth * page.imagelength for page in pages))
        return Photo([_read_page(page, data) for page in pages], native=file.byteorder)


def parts(data: bytes) -> Iterator[str]:
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        everything = [page.aspage() for page in file.pages]
        for page in [page for page in everything if not page.is_reduced] or everything:
            codes = [tag.code for tag in page.tags]
            yield from tag_parts(code for code in codes if code != _LAYERS)
            yield from metadata_parts(_read_exif(data, page.offset), page.tags.valueof(_XMP))
            yield from resolution_parts(page.get_resolution("inch") if page.resolutionunit > 1 else None)
            yield from photoshop_parts(_raw(page, _PHOTOSHOP, data))
            yield from ["IPTC"] * (_IPTC in codes) + ["Photoshop's layer data"] * (_LAYERS in codes)
            if any(not child.aspage().is_reduced for child in page.pages or ()):
                yield "a picture nested in a page"


def _raw(page: tifffile.TiffPage, code: int, data: bytes) -> bytes:
    """A tag's value as it is stored, or nothing."""
    tag = page.tags.get(code)
    return data[tag.valueoffset : tag.valueoffset + tag.valuebytecount] if tag else b""


def _check(page: tifffile.TiffPage, size: int) -> None:
    check_size(page.imagewidth, page.imagelength)
    if page.dtype is None or page.dtype.kind not in "bu" or page.dtype.itemsize > 2:
        raise InputError("floating-point, signed and 32-bit TIFF is not supported", "export it with 16 bits")
    plain_ycbcr = page.photometric == PHOTOMETRIC.YCBCR and page.compression != COMPRESSION.JPEG
    if page.photometric not in _COLOURS or plain_ycbcr:
        name = getattr(page.photometric, "name", "this")
        raise InputError(f"TIFF in {name} colour is not supported", "export it as RGB")
    if page.samplesperpixel > _MAX_SAMPLES or page.imagedepth > 1:
        raise InputError(f"a volume, or over the limit of {_MAX_SAMPLES} channels")
    if any(start + count > size for start, count in zip(page.dataoffsets, page.databytecounts, strict=False)):
        raise InputError("the file is truncated")


def _read_page(source: tifffile.TiffPage, data: bytes) -> Page:
    pixels = source.asarray()
    pixels = np.moveaxis(pixels, 0, 2) if source.axes == "SYX" else pixels
    pixels, bits = pixels.view(np.uint8) if pixels.dtype == bool else pixels, source.bitspersample
    indexed = source.photometric == PHOTOMETRIC.PALETTE
    if indexed and source.colormap is not None:
        indices = np.atleast_3d(pixels)
        # Some programs fill the 16-bit colour map with 8-bit values.
        palette = (source.colormap.T >> (8 if source.colormap.max() > 255 else 0)).astype(np.uint8)
        pixels, bits = np.dstack([palette[indices[..., 0]], rescaled(indices[..., 1:], bits, 8)]), 8
    elif source.photometric == PHOTOMETRIC.MINISWHITE:
        np.atleast_3d(pixels)[..., 0] ^= 2**bits - 1
    extras = tuple(source.extrasamples)
    colours = _COLOURS[PHOTOMETRIC(source.photometric)]
    unnamed = not extras and np.atleast_3d(pixels).shape[2] == colours + 1
    tags = {tag.code: tag.astuple() for tag in source.tags if tag.dtype not in (13, 18)}  # Not pointers.
    density = (
        {"resolution": source.resolution, "resolutionunit": source.resolutionunit} if 282 in tags else {}
    )
    return make_page(
        np.ascontiguousarray(pixels),
        bits,
        colours=colours,
        alpha=unnamed or extras[:1] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,)),
        premultiplied=extras[:1] == (EXTRASAMPLE.ASSOCALPHA,),
        indexed=indexed and not extras,
        orientation=Orientation.from_exif(source.tags.valueof(_ORIENTATION)),
        icc=source.iccprofile,
        exif=_read_exif(data, source.offset),
        xmp=clean_xmp(tags[_XMP][3]) if _XMP in tags else None,
        iptc=_raw(source, _IPTC, data) or read_iptc(_raw(source, _PHOTOSHOP, data)),
        dpi=source.get_resolution("inch") if density and source.resolutionunit > 1 else None,
        native={"tags": tags, "compression": source.compression, "extras": extras, "density": density},
    )


def _read_exif(data: bytes, offset: int) -> bytes | None:
    """One page's descriptive tags as a block of EXIF."""
    source, exif = Image.Exif(), Image.Exif()
    source.bigtiff = b"+" in data[2:4]
    source.endian = "<" if data.startswith(b"II") else ">"
    source.load_from_fp(io.BytesIO(data), offset)
    exif.update({code: source[code] for code in _TEXTS if code in source})
    exif.update(_directories(source))
    return exif.tobytes() if exif else None


def _directories(exif: Image.Exif) -> dict[int, dict[int, Any]]:
    directories = {int(code): dict(exif.get_ifd(code)) for code in _PLACEHOLDER_TAGS if exif.get_ifd(code)}
    if ExifTags.IFD.Interop in directories.get(ExifTags.IFD.Exif, ()):
        directories[ExifTags.IFD.Exif][ExifTags.IFD.Interop] = exif.get_ifd(ExifTags.IFD.Interop)
    return directories


def write(photo: Photo, quality: int | None) -> bytes:
    file = io.BytesIO()
    order: Literal["<", ">"] = photo.native or "<"
    all_directories = []
    with tifffile.TiffWriter(file, byteorder=order) as writer:
        for page in photo.pages:
            exif = Image.Exif()
            exif.load(page.exif or b"")
            all_directories.append(_directories(exif))
            placeholders = [
                (_PLACEHOLDER_TAGS[ExifTags.IFD(code)], 4, 1, 0, False) for code in all_directories[-1]
            ]
            writer.write(
                **_layout(page, quality),
                iccprofile=page.icc,
                **(page.native["density"] if page.native else {"resolution": page.dpi}),
                extratags=_tags(page, exif, order) + placeholders,
                metadata=None,
                software=False,
            )
    _append_directories(file, order, all_directories)
    return file.getvalue()


def _layout(page: Page, quality: int | None) -> dict[str, Any]:
    """The pixels, and how to store them, as options of `TiffWriter.write`."""
    compression = page.native["compression"] if page.native else None
    layout: dict[str, Any] = {"compression": compression if compression in _KEPT_COMPRESSIONS else "zlib"}
    if page.indexed and not page.alpha:
        indices, palette = to_indexed(page)
        colormap = np.zeros((3, 256), np.uint16)
        colormap[:, : len(palette)] = palette[:, :3].T * np.uint16(257)
        return layout | {"data": indices, "photometric": PHOTOMETRIC.PALETTE, "colormap": colormap}
    pixels = samples(page, 8 * page.pixels.itemsize)
    if page.bits == 1 and not page.edits and pixels.ndim == 2:
        return layout | {"data": pixels > 0, "photometric": PHOTOMETRIC.MINISBLACK}
    layout |= {"data": pixels, "photometric": _PHOTOMETRICS[page.colours]}
    if count := page.pixels.shape[2] - page.colours:
        extras = page.native["extras"] if page.native else ()
        layout["extrasamples"] = extras or [EXTRASAMPLE.UNASSALPHA if page.alpha else 0] * count
    elif compression == COMPRESSION.JPEG and page.colours < 4 and page.bits == 8:
        return layout | {"compression": compression, "compressionargs": {"level": quality or 95}}
    packed = layout["compression"] not in (COMPRESSION.NONE, COMPRESSION.PACKBITS)
    return layout | {"predictor": packed, "planarconfig": "contig" if pixels.ndim == 3 else None}


def _tags(page: Page, exif: Image.Exif, order: str) -> list[Any]:
    tags: list[Any] = [(_XMP, 1, len(page.xmp), page.xmp, False)] if page.xmp else []
    if page.native is None:
        tags += [(_IPTC, 7, len(page.iptc), page.iptc, False)] if page.iptc else []
        texts = ((code, exif[code]) for code in _TEXTS if isinstance(exif.get(code), str))
        # Pillow reads the bytes of a text as Latin-1.
        return tags + [(code, 2, 0, text.encode("latin-1", "replace"), False) for code, text in texts]
    for code, kind, count, value, _ in page.native["tags"].values():
        if kind in (DATATYPE.RATIONAL, DATATYPE.SRATIONAL):  # tifffile miscounts these as bytes.
            value = np.frombuffer(value, order + ("u4" if kind == DATATYPE.RATIONAL else "i4")).tolist()
        if code == _PHOTOSHOP:
            value = clean_photoshop(value)
            kind, count = 1, len(value)
        if code not in _REWRITTEN and count:
            tags.append((code, kind, count, value, False))
    return tags


def _append_directories(file: io.BytesIO, order: str, pages: list[dict[int, dict[int, Any]]]) -> None:
    """Write each page's EXIF and GPS directories at the end, and point their stand-ins at them."""
    file.seek(0)
    with tifffile.TiffFile(file) as written:
        entries = [{tag.code: tag.offset for tag in page.aspage().tags} for page in written.pages]
    for offsets, directories in zip(entries, pages, strict=True):
        for code, values in directories.items():
            directory = ImageFileDirectory_v2(prefix=b"II" if order == "<" else b"MM", group=code)
            directory.update(values)
            file.write(bytes(file.seek(0, io.SEEK_END) % 2))
            start = file.tell()
            file.write(directory.tobytes(start))
            file.seek(offsets[_PLACEHOLDER_TAGS[ExifTags.IFD(code)]])
            file.write(struct.pack(order + "HHII", code, 4, 1, start))
