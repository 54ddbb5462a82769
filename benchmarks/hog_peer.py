"""OpenCV 4's HOG people detector, in an environment of its own, since version 5 lacks it.

python hog_peer.py VIDEO OUT.txt
"""

import sys

import cv2
import numpy as np

detector = cv2.HOGDescriptor()
detector.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
video, rows, number = cv2.VideoCapture(sys.argv[1]), [], 0
while (frame := video.read()[1]) is not None:
    boxes, scores = detector.detectMultiScale(frame, -0.5, (8, 8), (32, 32), 1.07, 0)
    # A body fills the middle 96 of the window's 128 rows, and is given the usual width.
    boxes = np.reshape(boxes, (-1, 4)).astype(float)
    boxes = boxes + boxes[:, [2, 3, 2, 3]] * [0.22, 0.125, -0.44, -0.25]
    for row in cv2.dnn.NMSBoxes(boxes.tolist(), (np.ravel(scores) + 1).tolist(), 0, 0.3):
        rows.append([number, *boxes[row], np.ravel(scores)[row]])
    number += 1
np.savetxt(sys.argv[2], rows)
