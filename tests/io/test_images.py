import struct
import subprocess
import sys
import zlib
from io import BytesIO

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from aocore.errors import InputError
from aocore.io import images
from aocore.io.images import png_bytes, read_frames, read_picture, read_shape

GREY = np.random.default_rng(0).integers(0, 256, (70, 80), np.uint8)
DEEP = GREY.astype(np.uint16) * 251


def pillow(image, file_format, **options):
    stream = BytesIO()
    image.save(stream, file_format, **options)
    return stream.getvalue()


def tiff(samples, **options):
    stream = BytesIO()
    tifffile.imwrite(stream, samples, **options)
    return stream.getvalue()


def shuffled_palette():
    image = Image.fromarray(255 - GREY).convert("P")
    image.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    return image


FILES = {
    "png": (pillow(Image.fromarray(GREY), "PNG"), GREY),
    "png-16": (pillow(Image.fromarray(DEEP), "PNG"), DEEP),
    "png-16-rgb": (png_bytes(np.dstack([DEEP] * 3)), DEEP),
    "png-palette": (pillow(shuffled_palette(), "PNG"), GREY),
    "bmp": (pillow(Image.fromarray(GREY).convert("RGB"), "BMP"), GREY),
    "bmp-palette": (pillow(shuffled_palette(), "BMP"), GREY),
    "tiff-lzw-big-endian": (tiff(DEEP, byteorder=">", compression="lzw"), DEEP),
    "tiff-float": (tiff(GREY / np.float32(255)), GREY / np.float32(255)),
    "tiff-32": (tiff(DEEP.astype(np.uint32) << 12), DEEP.astype(np.uint32) << 12),
    "tiff-planar": (tiff(np.stack([GREY] * 3), photometric="rgb", planarconfig="separate"), GREY),
    "tiff-white-is-zero": (tiff(255 - GREY, photometric="miniswhite"), GREY),
    "tiff-palette": (pillow(shuffled_palette(), "TIFF"), GREY),
}


@pytest.mark.parametrize("kind", FILES)
def test_grey_values_come_back_exactly(kind):
    data, expected = FILES[kind]
    assert read_shape(data) == expected.shape
    np.testing.assert_array_equal(read_picture(data).grey(), expected)


@pytest.mark.parametrize("kind", FILES)
def test_a_cut_off_file_is_named_so(kind):
    data = FILES[kind][0]
    with pytest.raises(InputError, match="cut off"):
        read_picture(data[: len(data) * 2 // 3])


def test_jpeg_reads_whole_or_not_at_all():
    data = pillow(Image.fromarray(GREY), "JPEG", quality=100)
    assert np.abs(read_picture(data).grey() - GREY.astype(int)).max() <= 2
    with pytest.raises(InputError, match="cut off"):
        read_picture(data[:-1000])


def test_colour_is_weighted_and_alpha_marks_what_is_there():
    alpha = np.where(np.arange(80) < 10, 0, 255).astype(np.uint8) + 0 * GREY
    picture = read_picture(png_bytes(np.dstack([0 * GREY, GREY, 0 * GREY, alpha])))
    np.testing.assert_allclose(picture.grey(), 0.587 * GREY, rtol=1e-6)
    np.testing.assert_array_equal(picture.opaque(), alpha > 0)


@pytest.mark.parametrize(("data", "cause"), [(b"", "empty"), (b"x,y\n1,2\n", "not an image")])
def test_other_files_are_named_so(data, cause):
    with pytest.raises(InputError, match=cause):
        read_picture(data)


def test_a_missing_file_is_not_quoted(tmp_path):
    with pytest.raises(InputError, match="cannot be opened") as caught:
        read_picture(tmp_path / "FAKELAST.png")
    assert "FAKELAST" not in str(caught.value)


@pytest.mark.parametrize("pointer", [3, 8, 200, 2**31])
def test_a_corrupt_next_page_pointer_leaves_the_first_page(pointer):
    data = bytearray(tiff(GREY, metadata=None))
    (start,) = struct.unpack_from("<I", data, 4)
    (tags,) = struct.unpack_from("<H", data, start)
    struct.pack_into("<I", data, start + 2 + 12 * tags, pointer)
    (frame,) = read_frames(bytes(data))
    np.testing.assert_array_equal(frame.grey(), GREY)


def test_pages_are_frames_but_a_thumbnail_is_not(monkeypatch):
    stream = BytesIO()
    with tifffile.TiffWriter(stream) as writer:
        for page in (GREY, GREY[::4, ::4], GREY + 1, GREY + 2):
            writer.write(page)
    assert len(list(read_frames(stream.getvalue()))) == 3
    monkeypatch.setattr(images, "MAX_FRAMES", 2)
    with pytest.raises(InputError, match="too many frames"):
        read_picture(stream.getvalue())


def claiming(file_format, side):
    data = bytearray(pillow(Image.fromarray(GREY), file_format))
    if file_format == "PNG":
        struct.pack_into(">II", data, 16, side, side)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    elif file_format == "BMP":
        struct.pack_into("<ii", data, 18, side, side)
    elif file_format == "JPEG":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, 65000, 65000)
    else:
        for tag in (0, 1):
            struct.pack_into("<HII", data, 12 + 12 * tag, 4, 1, side)
    return bytes(data)


@pytest.mark.parametrize("file_format", ["PNG", "BMP", "JPEG", "TIFF"])
def test_a_huge_header_is_refused(file_format):
    with pytest.raises(InputError, match=r"too large.*limit"):
        read_picture(claiming(file_format, 100_000))


def test_a_huge_header_is_refused_under_a_memory_cap(tmp_path):
    pytest.importorskip("resource")
    (tmp_path / "huge.png").write_bytes(claiming("PNG", 100_000))
    script = (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30));"
        "from aocore.cli import main; main()"
    )
    arguments = ["analyze", tmp_path / "huge.png", "--out", tmp_path / "out", "--um-per-px", "1"]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    assert done.returncode == 1
    assert "100,000 x 100,000" in (tmp_path / "out" / "summary.csv").read_text("utf-8")


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(sorted(FILES)), st.integers(2, 250), st.binary(min_size=1, max_size=2))
def test_damage_gives_a_picture_or_a_message(kind, offset, junk):
    data = bytearray(FILES[kind][0])
    data[offset : offset + len(junk)] = junk
    try:
        outcome = read_picture(bytes(data)).grey().ndim == 2
    except InputError as error:
        outcome = str(error).startswith("The ")
    assert outcome
