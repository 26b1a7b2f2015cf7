//! How a model is called: what it is given and what it gives, and where each lies in the pass's surfaces.

use crate::ops::network::onnx::Element;

/// TensorRT wants every tensor to start on a multiple of this.
pub(super) const ALIGNMENT: usize = 256;

/// One tensor of one run.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Array {
    pub(super) name: String,
    pub(super) element: Element,
    pub(super) shape: Vec<usize>,
    /// Its first byte, in the run's part of the surface.
    pub(super) start: usize,
    /// The axis whose length depends on the picture, if one does. `shape` has its capacity.
    pub(super) varying: Option<usize>,
}

impl Array {
    pub(super) fn new(name: &str, element: Element, shape: Vec<usize>) -> Self {
        Self { name: name.into(), element, shape, start: 0, varying: None }
    }

    pub(super) fn values(&self) -> usize {
        self.shape.iter().fold(1, |product, &side| product.saturating_mul(side))
    }

    pub(super) fn bytes(&self) -> usize {
        self.values().saturating_mul(self.element.bytes())
    }
}

/// The tensors in one surface. Each run of the model has its own part of that, laid out alike.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Arrays {
    pub(super) all: Vec<Array>,
    /// From one run's part to the next.
    pub(super) stride: usize,
}

impl Arrays {
    pub(super) fn new(mut all: Vec<Array>) -> Self {
        let mut stride = 0_usize;
        for array in &mut all {
            array.start = stride;
            stride = stride.saturating_add(array.bytes()).min(usize::MAX / 256).next_multiple_of(ALIGNMENT);
        }
        Self { all, stride }
    }

    /// The bytes of `runs` parts, up to the last value.
    pub(super) fn bytes(&self, runs: usize) -> usize {
        (runs - 1) * self.stride + self.all.last().map_or(0, |last| last.start.saturating_add(last.bytes()))
    }
}

/// All that a model is given.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Feed {
    pub(super) inputs: Arrays,
    pub(super) constants: Vec<(Array, Vec<u8>)>,
    /// The pictures that the user gives each input, and those that one run takes.
    pub(super) slots: usize,
    pub(super) batch: usize,
    /// False for a model that takes one picture, with no axis for a batch.
    pub(super) has_batch_axis: bool,
    /// The lengths that the inputs give to the file's named axes.
    pub(super) sides: Vec<(String, usize)>,
}

impl Feed {
    pub(super) fn runs(&self) -> usize {
        self.slots.div_ceil(self.batch)
    }

    /// An input surface of numbers from 0 to 1, or of any bytes. Zeros would hide work that depends on the picture.
    pub(super) fn noise(&self, seed: u64) -> Vec<u32> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut words = vec![0; self.runs() * self.inputs.stride / size_of::<u32>()];
        for part in words.chunks_exact_mut(self.inputs.stride / size_of::<u32>()) {
            for array in &self.inputs.all {
                // The bits that are random, and the exponent's others.
                let (random_bits, set_bits) = match array.element {
                    Element::F32 => (0x017f_ffff, 0x3e00_0000),
                    Element::F16 => (0x0bff_0bff, 0x3000_3000),
                    _ => (u32::MAX, 0),
                };
                let own = &mut part[array.start / size_of::<u32>()..][..array.bytes().div_ceil(size_of::<u32>())];
                own.fill_with(|| random.u32(..) & random_bits | set_bits);
            }
        }
        words
    }
}
