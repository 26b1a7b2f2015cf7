use super::Chain;

const UNDISTORT: &str = "op = 'undistort', calibration = '../pipelines/examples/lens.yaml', calibration_fit = 'scale'";
const LEVELS: &str = "op = 'levels', gains = [1.2, 1, 0.7]";
const DEMOSAIC: &str = "op = 'demosaic'";
const MATRIX: &str = "op = 'color-matrix', matrix = [[1.6, -0.4, -0.2], [-0.3, 1.5, -0.2], [0, -0.5, 1.5]]";
const GAMMA: &str = "op = 'gamma', curve = 'srgb'";
// These skip so many pixels that only the warp's taps are computed.
const SHRINK: &str = "op = 'resize', size = [40, 20], method = 'nearest'";
const THIRD: &str = "op = 'resize', size = [160, 90]";
const PAST_EVERY_EDGE: &str = "op = 'warp-affine', matrix = [[0.3, 0.04, 2], [-0.03, 0.31, 9]], size = [75, 38]";

pub(super) const CHAINS: &[Chain] = &[
    (
        "format = 'bayer-gbrg10', size = [240, 135]",
        &["op = 'levels', gains = [1.2, 1, 0.7]", "op = 'demosaic'", UNDISTORT, SHRINK],
    ),
    ("format = 'bayer-rggb10', size = [480, 270]", &[LEVELS, DEMOSAIC, MATRIX, GAMMA, UNDISTORT, THIRD]),
    (
        "format = 'bayer-bggr12', size = [480, 270]",
        &[LEVELS, DEMOSAIC, GAMMA, UNDISTORT, "op = 'resize', size = [70, 41]"],
    ),
    ("format = 'bayer-grbg16', size = [203, 77]", &[DEMOSAIC, MATRIX, GAMMA, PAST_EVERY_EDGE]),
    ("format = 'bayer-gbrg16', size = [202, 78]", &[DEMOSAIC, GAMMA, PAST_EVERY_EDGE, "op = 'tensor'"]),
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
