//! A picture's samples by component and place, whatever its format.

use planeflow::surface::{Component, Element, Format, Layout, Surface};

use crate::{Error, io};

pub(super) struct Samples {
    layout: Layout,
    components: Vec<Component>,
    packed: Vec<u8>,
}

impl Samples {
    /// `packed` holds all of `layout`, which has no padding.
    pub(super) fn new(layout: Layout, packed: Vec<u8>) -> Self {
        Self { components: layout.format().components().collect(), layout, packed }
    }

    pub(super) fn of(surface: &Surface) -> Result<Self, Error> {
        let (layout, mut packed) = (surface.layout(), Vec::new());
        io::pack(surface, &mut packed)?;
        Ok(Self::new(Layout::packed(layout.format(), layout.size())?, packed))
    }

    pub(super) fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(super) fn packed(&self) -> &[u8] {
        &self.packed
    }

    pub(super) fn components(&self) -> &[Component] {
        &self.components
    }

    /// The bits of the sample of a component that covers a pixel.
    pub(super) fn bits(&self, component: usize, [x, y]: [u32; 2]) -> u32 {
        let Component { plane, lane, lanes, shared_by, .. } = self.components[component];
        let (column, row) = ((x / shared_by[0]) as usize, (y / shared_by[1]) as usize);
        let byte = |x| self.packed[self.layout.planes()[plane].address(x, row)];
        if let Some(packing) = self.layout.format().packing() {
            return packing.read(column, byte).into();
        }
        let length = self.layout.format().element().bytes();
        (0..length).rev().fold(0, |bits, index| bits << 8 | u32::from(byte((column * lanes + lane) * length + index)))
    }

    /// Exact, since every element fits in an `f32`.
    pub(super) fn value(&self, component: usize, pixel: [u32; 2]) -> f32 {
        let bits = self.bits(component, pixel);
        match self.layout.format().element() {
            Element::F32 => f32::from_bits(bits),
            Element::F16 => half::f16::from_bits(bits as u16).into(),
            Element::I16 => (bits as i16).into(),
            _ => bits as f32,
        }
    }

    /// Every pixel, row by row.
    pub(super) fn pixels(&self) -> impl Iterator<Item = [u32; 2]> + use<> {
        let size = self.layout.size();
        (0..size.height).flat_map(move |y| (0..size.width).map(move |x| [x, y]))
    }

    /// `None` where there is only one.
    pub(super) fn component_name(&self, component: usize) -> Option<String> {
        match self.layout.format() {
            Format::Tensor(_) => Some(format!("channel {component}")),
            format if format.is_yuv() => Some(["Y", "U", "V"][component].into()),
            format if format.is_rgb() => Some(["R", "G", "B", "A"][component].into()),
            _ => None,
        }
    }
}
