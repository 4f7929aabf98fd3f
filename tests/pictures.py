"""Comparing pictures."""

import cv2
import numpy as np


def psnr(one, other):
    """In dB between two integer pictures, or two selections of their pixels."""
    return cv2.PSNR(*(np.ravel(side).astype(float) for side in (one, other)), np.iinfo(one.dtype).max)
