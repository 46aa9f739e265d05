"""C++ that opens the system's loader by name, and lets go of the GIL before it calls OpenCL."""

import cv2
import numpy as np

image = cv2.UMat(np.arange(64 * 64, dtype=np.float32).reshape(64, 64))
for _ in range(3):
    image = cv2.add(image, image)  # launches
blurred = cv2.GaussianBlur(image, (5, 5), 1.0)  # launches
turned = cv2.transpose(blurred)  # launches
print(cv2.ocl.useOpenCL(), turned.get()[8, 8:12].round())
