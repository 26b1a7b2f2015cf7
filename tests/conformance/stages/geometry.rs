use super::Chain;

pub(super) const CHAINS: &[Chain] = &[
    ("format = 'rgb8', size = [203, 77]", &["op = 'resize', size = [90, 50]", "op = 'letterbox', size = [64, 64]"]),
    ("format = 'gray8', size = [203, 77]", &["op = 'layout', to = 'block-linear'"]),
    (
        "format = 'rgb8', size = [203, 77]",
        &["op = 'undistort', calibration = '../pipelines/examples/lens.yaml', calibration_fit = 'scale'"],
    ),
];
