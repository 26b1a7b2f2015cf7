use super::Chain;

const GRAY: &str = "format = 'gray8', size = [203, 77]";
const LARGE: &str = "format = 'gray8', size = [640, 360]";
const RGB: &str = "format = 'rgb8', size = [203, 77], pitch = 615";
const NV12: &str = "format = 'nv12', size = [203, 77], layout = 'block-linear', block_height = 2";
const MOSAIC: &str = "format = 'bayer-gbrg10', size = [202, 77]";
const DOT: &str = "format = 'gray8', size = [1, 1]";
/// Gives noise long edges, and a histogram with a peak.
const BLUR: &str = "op = 'gaussian', size = 7";

pub(super) const CHAINS: &[Chain] = &[
    (GRAY, &["op = 'threshold', above = 99"]),
    (GRAY, &["op = 'threshold', above = 127", "op = 'median', size = 5"]),
    (
        RGB,
        &[
            "op = 'in-range', low = 0, high = 202",
            "op = 'median', size = 15",
            "op = 'median', size = 7, name = 'again'",
        ],
    ),
    (GRAY, &[BLUR, "op = 'otsu'"]),
    (GRAY, &["op = 'adaptive-threshold', size = 21, offset = 2"]),
    (GRAY, &["op = 'adaptive-threshold', size = 5, method = 'gaussian'"]),
    (LARGE, &[BLUR, "op = 'canny', low = 10, high = 130"]),
    (GRAY, &["op = 'canny', low = 100, high = 600, norm = 'l2'"]),
    (DOT, &["op = 'equalize'", "op = 'clahe', tiles = [1, 1]", "op = 'otsu'", "op = 'canny', low = 0, high = 0"]),
    (RGB, &["op = 'histogram'"]),
    (NV12, &["op = 'histogram', bins = 10"]),
    (MOSAIC, &["op = 'histogram', bins = 1024"]),
    ("format = 'rgba16', size = [640, 360]", &["op = 'statistics'"]),
    ("format = 'uyvy', size = [202, 77]", &["op = 'statistics'"]),
    (RGB, &["op = 'statistics'"]),
    (LARGE, &[BLUR, "op = 'equalize'"]),
    (NV12, &["op = 'equalize'"]),
    (LARGE, &[BLUR, "op = 'clahe', clip = 2"]),
    (NV12, &["op = 'clahe', clip = 1.5, tiles = [5, 7]"]),
    (MOSAIC, &["op = 'white-balance', speed = 0.5", "op = 'exposure'"]),
    (RGB, &["op = 'white-balance'", "op = 'exposure', target = 0.6"]),
    (
        "format = 'bayer-rggb10p', size = [204, 77]",
        &[
            "op = 'defects'",
            "op = 'levels'",
            "op = 'white-balance'",
            "op = 'exposure', target = 0.7",
            "op = 'temporal-denoise', motion = 0.9",
            "op = 'demosaic', method = 'malvar'",
            "op = 'gamma'",
            "op = 'convert', format = 'rgb8'",
            "op = 'sharpen'",
        ],
    ),
    (NV12, &["op = 'convert', format = 'rgb8'", "op = 'exposure', target = 0.7", "op = 'gaussian', size = 3"]),
    (RGB, &["op = 'letterbox', size = [96, 96]", "op = 'exposure', target = 0.7", "op = 'resize', size = [31, 17]"]),
    (LARGE, &[BLUR, "op = 'exposure', target = 0.7", "op = 'threshold', above = 170"]),
    ("format = 'rgba16', size = [1, 1]", &["op = 'white-balance'", "op = 'exposure'", "op = 'temporal-denoise'"]),
    ("format = 'bayer-bggr8', size = [1, 1]", &["op = 'exposure', target = 0.9", "op = 'exposure', name = 'again'"]),
    (
        GRAY,
        &[BLUR, "op = 'previous'", "op = 'previous', name = 'older'", "op = 'absdiff', inputs = ['gaussian', 'older']"],
    ),
    (GRAY, &["op = 'median', size = 3", "op = 'sharpen'", "op = 'temporal-denoise', motion = 0.6"]),
    (GRAY, &["op = 'previous'", "op = 'absdiff', inputs = ['source', 'previous']"]),
    (NV12, &["op = 'previous'"]),
    (NV12, &["op = 'temporal-denoise', motion = 0.6"]),
    (MOSAIC, &["op = 'temporal-denoise', motion = 0.3", "op = 'levels'", "op = 'demosaic'"]),
];
