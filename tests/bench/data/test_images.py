import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from bench.data.files.images import read_photo, upright_shape, write_image
from bench.data.files.masks import read_mask
from bench.errors import UserError
from tests.helpers import iou, leaf

PHOTO, MASK = leaf(1).photo[:201, :250], leaf(1).mask[:201, :250]
GREY = np.asarray(Image.fromarray(PHOTO).convert("L"))


def close(a, b, levels=6):
    return a.shape == b.shape and a.dtype == np.uint8 and np.abs(a.astype(int) - b).mean() < levels


@pytest.mark.parametrize("suffix", [".JPG", ".png", ".webp", ".Tiff", ".bmp", ".HEIC"])
def test_every_format_is_read_and_written(tmp_path, suffix):
    write_image(path := tmp_path / f"叶 é.x{suffix}", PHOTO)
    assert close(read_photo(path), PHOTO)
    assert suffix in (".JPG", ".HEIC") or np.array_equal(read_photo(path), PHOTO)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".heic"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_photos_are_turned_upright(tmp_path, suffix, orientation, turns):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(np.rot90(PHOTO, turns)).save(path := tmp_path / f"a{suffix}", exif=exif.tobytes())
    assert close(read_photo(path), PHOTO)
    assert upright_shape(path) == PHOTO.shape[:2]


@pytest.mark.parametrize("mode", ["P", "RGBA", "CMYK"])
def test_colour_modes(tmp_path, mode):
    Image.fromarray(PHOTO).convert(mode, palette=Image.Palette.ADAPTIVE).save(path := tmp_path / "a.tif")
    assert close(read_photo(path), PHOTO)


def test_sixteen_bits_are_scaled(tmp_path):
    cv2.imwrite(str(grey := tmp_path / "g.png"), GREY.astype(np.uint16) * 257)
    cv2.imwrite(str(colour := tmp_path / "c.png"), PHOTO[..., ::-1].astype(np.uint16) * 257)
    assert np.array_equal(read_photo(grey), np.dstack([GREY] * 3))
    assert np.array_equal(read_photo(colour), PHOTO)


@pytest.mark.parametrize("kept", [0, 2000])
def test_a_truncated_file_is_named(tmp_path, kept):
    write_image(path := tmp_path / "cut.jpg", PHOTO)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(UserError, match=r"cut\.jpg"):
        read_photo(path)


@pytest.mark.parametrize("side", [16_001, 60_000])
def test_a_huge_photo_is_refused_from_its_header(tmp_path, side):
    write_image(path := tmp_path / "huge.png", PHOTO)
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(UserError, match="256 megapixels"):
        read_photo(path)


def halves(left, right, dtype=np.uint8):
    values = np.where(np.arange(250)[:, None] < 125, left, right).astype(dtype)
    return np.squeeze(MASK[..., None] * values)


def palette():
    image = Image.fromarray(halves(1, 2), "P")
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    return image


EXACT = {
    "0/255": lambda: Image.fromarray(halves(255, 255)),
    "0/1": lambda: Image.fromarray(halves(1, 1)),
    "1-bit": lambda: Image.fromarray(MASK),
    "16-bit": lambda: Image.fromarray(halves(65535, 65535, np.uint16)),
    "16-bit labels": lambda: Image.fromarray(halves(1, 1000, np.uint16)),
    "labels": lambda: Image.fromarray(halves(1, 7)),
    "labels far apart": lambda: Image.fromarray(halves(1, 255)),
    "palette": palette,
    "dark red": lambda: Image.fromarray(halves([128, 0, 0], [128, 0, 0])),
    "dark red in grey": lambda: Image.fromarray(halves(38, 75)),
    "two colours": lambda: Image.fromarray(halves([0, 0, 100], [255, 255, 0])),
    "opaque RGBA": lambda: Image.fromarray(halves(255, 255)).convert("RGBA"),
    "cut-out": lambda: Image.fromarray(np.dstack([PHOTO, halves(255, 255)])),
}


@pytest.mark.parametrize("kind", EXACT)
def test_masks_give_the_same_foreground(tmp_path, kind):
    EXACT[kind]().save(path := tmp_path / "m.png")
    assert np.array_equal(read_mask(path), MASK)


@pytest.mark.parametrize("colour", [255, 38, [128, 0, 0]])
@pytest.mark.parametrize(("suffix", "sigma"), [(".jpg", 0.01), (".png", 0.6), (".png", 5), (".jpg", 3)])
def test_noisy_and_soft_masks_keep_their_size(tmp_path, colour, suffix, sigma):
    Image.fromarray(cv2.GaussianBlur(halves(colour, colour), (0, 0), sigma)).save(
        path := tmp_path / f"m{suffix}", quality=60
    )
    assert iou(read_mask(path), MASK) > 0.97


@pytest.mark.parametrize("brightness", [1, 0.3])
@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_cut_out_on_black_keeps_its_dark_parts(tmp_path, suffix, brightness):
    photo = PHOTO * brightness + np.random.default_rng(0).normal(0, 3, PHOTO.shape)
    photo[80:120] *= 0.3
    photo[95:105, 120:130] = 0
    Image.fromarray((photo.clip(0, 255) * MASK[..., None]).astype(np.uint8)).save(path := tmp_path / f"m{suffix}")
    assert iou(read_mask(path), MASK) > 0.97


def display_p3():
    """Turn an sRGB profile into Display P3's, which differs only in its primaries."""
    data = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.292, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, xyz in primaries.items():
        (start,) = struct.unpack_from(">I", data, data.index(tag) + 4)
        struct.pack_into(">3i", data, start + 8, *(round(x * 65536) for x in xyz))
    return bytes(data).replace("sRGB".encode("utf-16-be"), "P3  ".encode("utf-16-be"))


@pytest.mark.parametrize(("suffix", "mode"), [(".jpg", "RGB"), (".png", "RGBA"), (".heic", "RGB"), (".tif", "RGB")])
def test_a_colour_profile_is_converted_to_srgb(tmp_path, suffix, mode):
    green = Image.new(mode, (64, 64), (79, 138, 56))  # sRGB's (56, 140, 40) in Display P3
    green.save(path := tmp_path / f"a{suffix}", icc_profile=display_p3())
    for at_least in None, 16:
        assert read_photo(path, at_least)[0, 0].tolist() == pytest.approx([56, 140, 40], abs=4)
    green.convert("RGB").save(path := tmp_path / "b.png", icc_profile=b"damaged")
    assert read_photo(path)[0, 0].tolist() == [79, 138, 56]
