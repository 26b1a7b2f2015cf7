use super::Chain;

pub(super) const CHAINS: &[Chain] = &[("format = 'gray8', size = [203, 77]", &["op = 'threshold', above = 99"])];
