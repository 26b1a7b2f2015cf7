"""Scenes whose truth is known: tags before a camera, layers that move, and a picture from another side."""

import re
from dataclasses import dataclass

import cv2
import numpy as np

from frames import Image, to_bytes

#: A tag's corners in its own axes, in the order that `apriltags` lists them.
CORNERS = np.array([[-0.5, 0.5], [0.5, 0.5], [0.5, -0.5], [-0.5, -0.5]])
FINER = 3
CELL = 30


@dataclass
class Tag:
    id: int
    corners: Image
    #: In its own sides.
    position: Image
    rotation: Image


@dataclass
class Shot:
    """How a scene of tags is taken. The sides are a tag's least and greatest, in pixels."""

    sides: tuple[int, int] = (40, 110)
    blur: float = 0.6
    noise: float = 2
    gain: float = 1
    size: tuple[int, int] = (1280, 720)
    focal: float = 900


def marker(family: str, number: int) -> Image:
    """One pixel for each cell, with the border, as the family's makers print it."""
    is_aruco = family.startswith("aruco")
    name = family.upper().replace("-", "_") if is_aruco else f"APRILTAG_{family}"
    codes = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, "DICT_" + re.sub(r"ARUCO_(?=\d)", "", name)))
    return np.rot90(cv2.aruco.generateImageMarker(codes, number, codes.markerSize + 2), 0 if is_aruco else 2)


def turn(axis: Image) -> Image:
    return np.array(cv2.Rodrigues(axis)[0])


def tag_scene(seed: int, wall: Image, shot: Shot) -> tuple[Image, list[Tag]]:
    """Up to 40 tags of 36h11 that lean by up to 65 degrees, in light that falls to 60% at the left."""
    random, (width, height) = np.random.default_rng(seed), shot.size
    fine: Image = cv2.resize(wall, (FINER * width, FINER * height), interpolation=cv2.INTER_CUBIC).astype(np.float32)
    camera = np.array([[shot.focal, 0, width / 2], [0, shot.focal, height / 2], [0, 0, 1]])
    plot = int(1.9 * shot.sides[1])
    plots = [(left, top) for top in range(0, height - plot, plot) for left in range(0, width - plot, plot)]
    tags = []
    for number, (left, top) in zip(random.permutation(587)[:40], plots, strict=False):
        ray = np.linalg.solve(camera, [left + plot / 2, top + plot / 2, 1])
        position = ray * shot.focal / np.exp(random.uniform(*np.log(shot.sides)))
        lean, spin = random.uniform(0, 2 * np.pi, 2)
        rotation = turn(np.cross([0, 0, 1], ray / np.linalg.norm(ray)))
        rotation = rotation @ turn(np.array([np.cos(lean), np.sin(lean), 0]) * random.uniform(0, 1.13))
        rotation = rotation @ turn(np.array([0, 0, spin]))
        seen = camera @ np.column_stack([rotation[:, 0], rotation[:, 1], position])
        printed = np.kron(np.pad(marker("36h11", number), 1, constant_values=255) * 0.75 + 25, np.ones((CELL, CELL)))
        from_print = np.array([[1, 0, 0.5 - 5 * CELL], [0, 1, 0.5 - 5 * CELL], [0, 0, 8 * CELL]])
        to_plot = np.array([[FINER, 0, -0.5 - FINER * left], [0, FINER, -0.5 - FINER * top], [0, 0, 1]])
        own = fine[FINER * top : FINER * (top + plot), FINER * left : FINER * (left + plot)]
        levels, cover = (
            cv2.warpPerspective(it, to_plot @ seen @ from_print, own.shape) for it in [printed, 0 * printed + 1]
        )
        own[:] = own * (1 - cover) + levels
        tags.append(Tag(int(number), cv2.perspectiveTransform(CORNERS[None], seen)[0], position, rotation))
    picture = cv2.GaussianBlur(cv2.resize(fine, shot.size, interpolation=cv2.INTER_AREA), (0, 0), shot.blur)
    return to_bytes(
        picture * shot.gain * np.linspace(0.6, 1, width) + random.normal(0, shot.noise, picture.shape)
    ), tags


def moving_layers(
    seed: int, photos: list[Image], pixels: float, size: tuple[int, int] = (640, 480)
) -> tuple[Image, Image]:
    """Two frames of a photograph and four cuttings that shift by about `pixels`, turn and zoom; and their flow."""
    random, (width, height) = np.random.default_rng(seed), size
    places = np.dstack([*np.meshgrid(np.arange(width), np.arange(height)), np.ones((height, width))])
    frames, flow = np.zeros((2, height, width)), np.zeros((height, width, 2))
    rim = np.array([[1.0, 0, -100], [0, 1, -100], [0, 0, 1]])
    for layer in range(5):
        photo = cv2.resize(
            photos[(seed + layer) % len(photos)], (width + 200, height + 200), interpolation=cv2.INTER_AREA
        )
        middle = random.uniform(0, size)
        degrees, zoom = random.normal(0, [pixels / (8 if layer else 20), pixels / 800])
        move: Image = np.array(cv2.getRotationMatrix2D(tuple(middle), degrees, 1 + zoom))
        move[:, 2] += random.normal(0, pixels / 2, 2)
        cover: Image = np.full(photo.shape, layer == 0, np.float32)
        cv2.fillConvexPoly(
            cover, cv2.convexHull((middle + 100 + random.normal(0, width / 9, (6, 2))).astype(np.int32)), [1]
        )
        for frame, matrix in zip(frames, [rim[:2], move @ rim], strict=True):
            levels = cv2.warpAffine(photo.astype(np.float32), matrix, size, flags=cv2.INTER_CUBIC)
            frame += cv2.warpAffine(cover, matrix, size) * (levels - frame)
        flow = np.where(cover[100:-100, 100:-100, None] > 0.5, places @ move.T - places[..., :2], flow)
    return to_bytes(frames + random.normal(0, 1.5, frames.shape)), flow


def other_side(seed: int, photo: Image) -> tuple[Image, Image]:
    """A photograph, and the same turned, zoomed, foreshortened by up to 35% and dimmed; and the matrix between them."""
    random, (height, width) = np.random.default_rng(seed), photo.shape
    middle = np.array([[1, 0, width / 2], [0, 1, height / 2], [0, 0, 1]])
    lean = np.array([[random.uniform(0.65, 1), 0, 0], [0, 1, 0], [random.normal(0, 0.2 / width), 0, 1]])
    first, last = (turn(np.array([0, 0, angle])) for angle in random.uniform(-1.5, 1.5, 2))
    matrix = middle @ last @ np.diag([1, 1, random.uniform(0.8, 1.3)]) @ lean @ first @ np.linalg.inv(middle)
    other = cv2.warpPerspective(photo, matrix, (width, height), borderValue=[float(photo.mean())])
    return np.stack([photo, to_bytes(0.85 * other + random.normal(10, 3, other.shape))]), matrix
