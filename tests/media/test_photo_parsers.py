"""Our own parsers of photo files end, and raise nothing, whatever they are given."""

import struct

from hypothesis import given
from hypothesis import strategies as st

from rtshadow.media.photo import boxes, gif, webp
from rtshadow.media.photo.metadata import read_iptc
from rtshadow.media.photo.thumbnails import clean_photoshop

BODIES = st.binary(max_size=30)


def box(kind, body):
    return struct.pack(">I4s", len(body) + 8, kind) + body


def resource(number, body):
    return struct.pack(">4sHHI", b"8BIM", number, 0, len(body)) + body + bytes(len(body) % 2)


@given(st.lists(st.tuples(st.sampled_from([b"mdat", b"meta", b"free", b"mpvd", b"acme"]), BODIES)))
def test_extras_are_the_boxes_that_hold_no_picture(some):
    data = b"".join(box(*one) for one in some)
    assert boxes.extras(data) == b"".join(box(*one) for one in some if one[0] in (b"mpvd", b"acme"))
    assert all(list(boxes.box_parts(data)))


def test_a_heics_auxiliary_pictures_are_named_but_not_its_alpha():
    urns = [b"urn:mpeg:hevc:2015:auxid:1", b"urn:mpeg:hevc:2015:auxid:2"]
    urns += [b"urn:com:apple:photo:2020:aux:hdrgainmap", b"urn:com:apple:photo:2019:aux:semanticskinmatte"]
    properties = box(b"ipco", b"".join(box(b"auxC", bytes(4) + urn + b"\0") for urn in urns))
    names = list(boxes.box_parts(box(b"meta", bytes(4) + box(b"iprp", properties))))
    assert names == ["the depth map", "the HDR gain map", "the auxiliary picture semanticskinmatte"]


@given(BODIES, BODIES, BODIES)
def test_iptc_is_found_among_photoshops_resources(preview, path, iptc):
    kept = resource(0x07D0, path) + resource(0x0404, iptc)
    assert clean_photoshop(resource(0x040C, preview) + kept) == kept
    assert read_iptc(resource(0x040C, preview) + kept) == iptc


@given(st.lists(st.sampled_from([b"!", b",", b";", b"\0", b"\xfe", b"\xff"]) | BODIES).map(b"".join))
def test_any_bytes_give_names(data):
    assert all(list(gif.parts(b"GIF89a" + data)))
    assert all(list(webp.parts(b"RIFF\xff\0\0\0WEBP" + data)))
