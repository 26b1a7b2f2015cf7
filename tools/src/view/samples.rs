//! The true value of any sample, in any format and layout.

use std::time::Duration;

use planeflow::surface::{Component, Element, Format, Layout, ReadGuard, Surface};
use planeflow_pipelines::Error;

pub(super) struct Samples<'a> {
    bytes: ReadGuard<'a>,
    pub(super) layout: &'a Layout,
    components: Vec<Component>,
    element: Element,
}

impl<'a> Samples<'a> {
    pub(super) fn new(surface: &'a Surface) -> Result<Self, Error> {
        let format = surface.layout().format();
        let bytes = surface.read(Duration::from_secs(5))?;
        Ok(Self {
            bytes,
            layout: surface.layout(),
            components: format.components().collect(),
            element: format.element(),
        })
    }

    pub(super) fn channels(&self) -> usize {
        self.components.len()
    }

    /// Channels are in the order R, G, B, A or Y, U, V.
    #[inline]
    pub(super) fn get(&self, channel: usize, x: u32, y: u32) -> f32 {
        let Component { plane, lane, lanes, shared_by, .. } = self.components[channel];
        let plane = &self.layout.planes()[plane];
        let row = (y >> (shared_by[1] / 2)) as usize;
        let index = (x >> (shared_by[0] / 2)) as usize * lanes + lane;
        let byte = |at: usize| self.bytes[plane.address(at, row)];
        let word = || u16::from_le_bytes([byte(2 * index), byte(2 * index + 1)]);
        if let Some(packing) = self.layout.format().packing() {
            return packing.read(index, byte).into();
        }
        match (self.layout.format(), self.element) {
            (_, Element::U8) => byte(index).into(),
            (Format::Bayer(mosaic), _) => (word() >> mosaic.shift() & mosaic.white()).into(),
            (_, Element::U16) => word().into(),
            (_, Element::F16) => half::f16::from_bits(word()).into(),
            (_, Element::F32) => f32::from_le_bytes([0, 1, 2, 3].map(|at| byte(4 * index + at))),
            _ => (word() as i16).into(),
        }
    }

    /// Pixels that stand for all, at steps that are odd so that a mosaic's colours all come.
    pub(super) fn grid(&self) -> impl Iterator<Item = (u32, u32)> + use<> {
        let size = self.layout.size();
        let step = (size.area() as f64 / 40_000.0).sqrt() as usize | 1;
        (0..size.height).step_by(step).flat_map(move |y| (0..size.width).step_by(step).map(move |x| (x, y)))
    }
}
