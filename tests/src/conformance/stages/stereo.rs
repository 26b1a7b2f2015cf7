use super::Chain;

const GRAY: &str = "format = 'gray8', size = [203, 77]";
/// A right view whose disparity grows across and down the picture.
const SLANT: &str = "op = 'warp-affine', name = 'other', matrix = [[0.9, -0.1, -2], [0, 1, 0]]";
const LEFT: &str = "op = 'stereo-rectify', name = 'a', side = 'left', calibration_fit = 'scale', alpha = 1, \
                    left = '../pipelines/examples/rig.yaml#cam0', right = '../pipelines/examples/rig.yaml#cam1'";
const RIGHT: &str = "op = 'stereo-rectify', name = 'b', side = 'right', calibration_fit = 'scale', alpha = 1, \
                     left = '../pipelines/examples/rig.yaml#cam0', right = '../pipelines/examples/rig.yaml#cam1', \
                     input = 'source'";

pub(super) const CHAINS: &[Chain] = &[
    (GRAY, &[SLANT, "op = 'disparity', inputs = ['source', 'other'], range = 64"]),
    (GRAY, &[SLANT, "op = 'disparity', inputs = ['source', 'other'], range = 128, confidence = true"]),
    (
        GRAY,
        &[SLANT, "op = 'disparity', inputs = ['other', 'source'], range = 90, minimum = -70, penalties = [40, 100]"],
    ),
    (
        "format = 'rgb8', size = [290, 9]",
        &[SLANT, "op = 'disparity', inputs = ['source', 'other'], range = 256, tolerance = 0, min_confidence = 0"],
    ),
    ("format = 'rgb16', size = [70, 41]", &["op = 'disparity', inputs = ['source', 'source'], range = 8"]),
    ("format = 'gray16', size = [1, 1]", &["op = 'disparity', inputs = ['source', 'source'], range = 4"]),
    (
        "format = 'nv12', size = [192, 140], layout = 'block-linear', block_height = 2",
        &[
            LEFT,
            RIGHT,
            "op = 'disparity', inputs = ['a', 'b'], range = 21",
            "op = 'depth'",
            "op = 'colormap', range = [2, 4]",
        ],
    ),
    ("format = 'f32', size = [203, 77]", &["op = 'depth', focal = 700, baseline = 0.1, offset = 3"]),
    (
        GRAY,
        &[SLANT, "op = 'disparity', inputs = ['source', 'other'], range = 64, speckle_area = 40, confidence = true"],
    ),
    (
        "format = 'gray8', size = [640, 200]",
        &[
            SLANT,
            "op = 'disparity', inputs = ['other', 'source'], range = 16, tolerance = 16, speckle_area = 9, speckle_tolerance = 0.3",
        ],
    ),
    ("format = 'f32', size = [203, 77]", &["op = 'depth', focal = 700, baseline = 0.1, unit = 'mm'"]),
    ("format = 'f32', size = [203, 77]", &["op = 'point-cloud', focal = 150, range = [0.1, 90]"]),
    ("format = 'f32', size = [203, 77]", &["op = 'point-cloud', focal = 150, voxel = 0.05"]),
    (
        "format = 'gray16', size = [203, 77]",
        &["op = 'point-cloud', inputs = ['source', 'source'], focal = 90, center = [3, 70]"],
    ),
    (
        "format = 'gray16', size = [203, 77]",
        &["op = 'point-cloud', inputs = ['source', 'source'], focal = 90, voxel = 3"],
    ),
    ("format = 'f16', size = [203, 77]", &["op = 'colormap', range = [9, -9], palette = 'viridis'"]),
];
