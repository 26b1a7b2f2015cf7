use super::Chain;

const UNDISTORT: &str = "op = 'undistort', calibration = '../pipelines/examples/lens.yaml', calibration_fit = 'scale'";
/// Skips so many pixels that the GPU computes only the warp's taps.
const SHRINK: &str = "op = 'resize', size = [40, 20], method = 'nearest'";

pub(super) const CHAINS: &[Chain] = &[
    (
        "format = 'bayer-gbrg10', size = [240, 135]",
        &["op = 'levels', gains = [1.2, 1, 0.7]", "op = 'demosaic'", UNDISTORT, SHRINK],
    ),
    (
        "format = 'bayer-grbg12p', size = [204, 131]",
        &["op = 'demosaic', method = 'malvar'", "op = 'rotate', degrees = 17", SHRINK],
    ),
    ("format = 'bayer-rggb10', size = [202, 78]", &["op = 'levels', black = 64", "op = 'demosaic'"]),
    ("format = 'bayer-gbrg8', size = [203, 77]", &["op = 'demosaic'"]),
    ("format = 'bayer-bggr8', size = [203, 77]", &["op = 'demosaic', method = 'malvar'"]),
    ("format = 'bayer-grbg16', size = [130, 41]", &["op = 'demosaic', method = 'malvar'"]),
    ("format = 'bayer-rggb10p', size = [1, 1]", &["op = 'defects'", "op = 'shading', radial = [[0.5]]"]),
    ("format = 'bayer-rggb8', size = [131, 70]", &["op = 'defects', pixels = [[1, 1], [70, 33], [130, 33]]"]),
    (
        "format = 'bayer-gbrg12', size = [203, 77], shift = 4",
        &["op = 'shading', black = 256, radial = [[0.4, 0.1], [0.3], [0.5]], center = [90, 30]", "op = 'defects'"],
    ),
    (
        "format = 'bayer-grbg10p', size = [330, 150]",
        &[
            "op = 'defects'",
            "op = 'shading', grid = [[[2, 1.2, 1.9], [1.8, 1, 1.7]]]",
            "op = 'levels'",
            "op = 'demosaic'",
        ],
    ),
    ("format = 'bayer-rggb10p', size = [4099, 21]", &["op = 'levels'", "op = 'demosaic', method = 'malvar'"]),
    ("format = 'bayer-bggr12p', size = [201, 78], pitch = 307", &["op = 'levels'", "op = 'demosaic'"]),
    ("format = 'bayer-grbg12p', size = [256, 40]", &["op = 'layout', to = 'pitch-linear'"]),
    (
        "format = 'bayer-gbrg10p', size = [322, 90], layout = 'block-linear', block_height = 2",
        &["op = 'levels'", "op = 'demosaic'", "op = 'resize', size = [37, 11]"],
    ),
];
