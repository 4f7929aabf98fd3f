import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from rtshadow.errors import InputError
from rtshadow.media.orientation import Orientation
from rtshadow.media.photo.formats import BY_SUFFIX, FORMATS
from rtshadow.media.photo.page import PagePicture, Photo, make_page, rescaled

sides = st.integers(1, 40)
orientations = st.integers(1, 8)
slices = st.builds(slice, st.integers(0, 42), st.integers(0, 42), st.integers(1, 5))


def noise(shape, dtype=np.uint8):
    return np.random.default_rng(shape).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@given(sides, sides, orientations, slices, slices)
def test_a_slice_is_that_of_the_upright_picture(height, width, orientation, rows, columns):
    image = Image.fromarray(noise((height, width, 3)))
    image.getexif()[ExifTags.Base.Orientation] = orientation
    page = make_page(np.array(image), orientation=Orientation.from_exif(orientation))
    assert page.orientation.exif == orientation
    expected = np.asarray(ImageOps.exif_transpose(image))[rows, columns]
    assert np.array_equal(PagePicture(page)[rows, columns], expected)


@settings(max_examples=100)
@given(
    st.tuples(sides, sides, st.integers(1, 4)),
    st.sampled_from([np.uint8, np.uint16]),
    st.sampled_from([None, (12, 13), (9, 16), (9, 18), (1, 8)]),
    orientations,
    st.data(),
)
def test_an_edit_changes_only_the_pixels_that_it_touches(shape, dtype, cicp, orientation, data):
    original = noise(shape, dtype) // 4 + np.iinfo(dtype).max // 4
    page = make_page(original.copy(), cicp=cicp, orientation=Orientation.from_exif(orientation))
    picture = PagePicture(page)
    y, x = (data.draw(st.integers(0, side - 1)) for side in picture.shape[:2])

    def darken(pixels, origin):
        pixels[y - origin[1], x - origin[0]] = 0

    picture.edit((x // 2, y // 2, picture.shape[1], picture.shape[0]), darken)
    changed = page.orientation.upright(page.pixels != original)
    assert np.argwhere(changed.any(axis=2)).tolist() == [[y, x]]
    assert not changed[..., page.colours :].any()


def test_a_large_head_is_edited_in_strips_that_know_their_place():
    page = make_page(np.zeros((700, 300), np.uint16))

    def ramp(pixels, origin):
        pixels += ((origin[1] + np.arange(len(pixels))) / 65535)[:, None, None]

    PagePicture(page).edit((10, 50, 300, 700), ramp)
    assert page.pixels[50:, 10, 0].tolist() == list(range(50, 700))


@given(st.integers(1, 16))
def test_more_bits_and_back_is_exact(bits):
    samples = np.arange(2**bits, dtype=np.uint16)[None]
    wide = rescaled(samples, bits, 16)
    assert wide.max() == 65535 and np.array_equal(rescaled(wide, 16, bits), samples)


@given(
    st.sampled_from([".png", ".tif"]),
    st.tuples(sides, sides, st.integers(1, 4)),
    st.sampled_from([np.uint8, np.uint16]),
)
def test_lossless_formats_give_back_any_size_and_stride(suffix, shape, dtype):
    pixels = noise((2 * shape[0], *shape[1:]), dtype)[::2, ::-1]
    kind = BY_SUFFIX[suffix]
    (page,) = kind.read(kind.write(Photo([make_page(pixels)]))).pages
    assert np.array_equal(page.pixels, pixels) and page.alpha == (shape[2] % 2 == 0)


@settings(max_examples=120)
@given(st.sampled_from(FORMATS), st.floats(0.05, 0.9))
def test_a_cut_photo_is_refused(kind, share):
    data = kind.write(Photo([make_page(noise((24, 32, 3)))]))
    with pytest.raises(InputError):
        kind.read(data[: int(len(data) * share)])
