import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from pydicom import Dataset, uid

from tests.support.toys import encode

LEVELS = np.random.default_rng(0).integers(0, 256, (32, 32, 3), dtype=np.uint8)


def write_dicom(path):
    file = Dataset()
    file.SOPClassUID = uid.SecondaryCaptureImageStorage
    file.set_pixel_data(LEVELS, "RGB", 8)
    file.compress(uid.RLELossless)
    file.save_as(path, enforce_file_format=True)


def test_importing_saliq_and_explaining_a_function_change_nothing(tmp_path):
    jpeg, heic, dicom = (tmp_path / name for name in ("a.jpg", "a.heic", "a.dcm"))
    jpeg.write_bytes(encode(Image.fromarray(LEVELS), "JPEG"))
    heic.write_bytes(encode(Image.fromarray(LEVELS), "HEIF"))
    write_dicom(dicom)
    program = Path(__file__).with_name("users_process.py")
    command = [sys.executable, "-P", program, jpeg, heic, dicom]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.stderr, done.stdout) == ("", "untouched\n")
