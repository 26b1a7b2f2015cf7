//! The true value of any sample, in any format and layout.

use std::time::Duration;

use planeflow::surface::{Component, Element, Format, Layout, ReadGuard, Surface};
use planeflow::{FrameSpec, Size};
use planeflow_pipelines::Error;
use planeflow_pipelines::ops::picture_of_flow;

pub(super) struct Samples<'a> {
    bytes: ReadGuard<'a>,
    layout: &'a Layout,
    pub(super) size: Size,
    /// Its pixels are then pairs of floats, which run on from row to row.
    is_flow: bool,
    components: Vec<Component>,
    element: Element,
}

impl<'a> Samples<'a> {
    pub(super) fn new(surface: &'a Surface, spec: &FrameSpec) -> Result<Self, Error> {
        let format = surface.layout().format();
        let bytes = surface.read(Duration::from_secs(5))?;
        Ok(Self {
            bytes,
            layout: surface.layout(),
            size: picture_of_flow(spec).map_or(surface.layout().size(), |picture| picture.size),
            is_flow: picture_of_flow(spec).is_some(),
            components: format.components().collect(),
            element: format.element(),
        })
    }

    pub(super) fn channels(&self) -> usize {
        if self.is_flow { 2 } else { self.components.len() }
    }

    /// Channels are in the order R, G, B, A or Y, U, V.
    #[inline]
    pub(super) fn get(&self, channel: usize, x: u32, y: u32) -> f32 {
        let (channel, x, y) = if self.is_flow {
            let cell = 2 * (y * self.size.width + x) + channel as u32;
            (0, cell % self.layout.size().width, cell / self.layout.size().width)
        } else {
            (channel, x, y)
        };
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
        let size = self.size;
        let step = (size.area() as f64 / 40_000.0).sqrt() as usize | 1;
        (0..size.height).step_by(step).flat_map(move |y| (0..size.width).step_by(step).map(move |x| (x, y)))
    }
}
