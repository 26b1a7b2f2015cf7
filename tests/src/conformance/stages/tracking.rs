use super::Chain;

const GRAY: &str = "format = 'gray8', size = [203, 77], pitch = 211";
const LENS: &str =
    "format = 'gray8', size = [333, 205], calibration = '../pipelines/examples/lens.yaml', calibration_fit = 'scale'";
/// Makes each frame of noise mostly the last one, so that tracks go on.
const LINGER: &str = "op = 'temporal-denoise', strength = 0.8, motion = 1";
const BLUR: &str = "op = 'gaussian', size = 5";

pub(super) const CHAINS: &[Chain] = &[
    (GRAY, &["op = 'corners', method = 'fast', cell = 5, capacity = 99"]),
    (LENS, &[BLUR, "op = 'corners', method = 'harris', cell = 77"]),
    ("format = 'uyvy', size = [202, 77]", &["op = 'corners', cell = 12, min_distance = 12"]),
    (LENS, &[BLUR, LINGER, "op = 'track', cell = 16"]),
    (
        GRAY,
        &[BLUR, "op = 'track', method = 'fast', threshold = 5, cell = 6, capacity = 70, window = 21, max_error = 9"],
    ),
    ("format = 'nv12', size = [93, 51]", &["op = 'track', cell = 4, window = 7, levels = 1, min_correlation = -1"]),
    ("format = 'gray8', size = [1, 1]", &["op = 'track'"]),
    (
        LENS,
        &[
            BLUR,
            LINGER,
            "op = 'track', cell = 16",
            "op = 'homography'",
            "op = 'warp-perspective', inputs = ['source', 'homography'], fill = 90",
        ],
    ),
    (
        LENS,
        &[
            BLUR,
            LINGER,
            "op = 'track', cell = 16",
            "op = 'convert', input = 'source', format = 'rgb8'",
            "op = 'stabilize', inputs = ['convert', 'track']",
        ],
    ),
    (
        "format = 'nv12', size = [202, 78]",
        &[
            "op = 'track', cell = 8, max_error = 99, min_correlation = -1",
            "op = 'stabilize', inputs = ['source', 'track'], lag = 3",
        ],
    ),
    (
        "format = 'i420', size = [93, 51]",
        &[
            "op = 'track', cell = 4, max_error = 99, min_correlation = -1",
            "op = 'homography', tolerance = 20",
            "op = 'warp-perspective', inputs = ['source', 'homography'], size = [71, 33], method = 'nearest'",
        ],
    ),
    (
        LENS,
        &[
            "op = 'stitch', inputs = ['source', 'source'], size = [301, 77], poses = [[0, 0, 0, 20, 0, 0], [0, 0, 0, -25, 5, 9]]",
        ],
    ),
    (
        LENS,
        &[
            "op = 'convert', format = 'rgb8'",
            "op = 'stitch', inputs = ['convert', 'convert', 'convert'], size = [90, 131], ground = [6, 9], poses = [[0, 0, 2, 0, 50, 0], [0, 0, 2, 40, 60, 0], [1, 0, 2, 180, 60, 0]]",
        ],
    ),
];
