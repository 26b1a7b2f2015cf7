use super::Chain;

pub(super) const CHAINS: &[Chain] =
    &[("format = 'bayer-rggb10', size = [202, 78]", &["op = 'levels', black = 64", "op = 'demosaic'"])];
