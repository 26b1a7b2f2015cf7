//! A user's operation that is a random formula.

use fastrand::Rng;
use planeflow::Size;
use planeflow::primitive::{Border, Channel, Formula, Lowering, Operation, Picture, StageError, Value};
use planeflow::surface::{Element, Format, Tensor};

use super::operations::border;
use super::pick;

const INTEGERS: [i32; 14] = [0, 1, 2, 3, 7, 128, 255, 256, 1000, 32767, 65535, 9_000_001, -1, -32768];
const FLOATS: [f32; 6] = [0.0, 0.5, -1.25, 1.0 / 3.0, 255.0, 1e30];

#[derive(Debug)]
pub(super) struct RandomFormula {
    pub(super) seed: u64,
    /// The second is fetched from.
    pub(super) inputs: usize,
}

struct Author<'f> {
    random: Rng,
    pixel: &'f Formula<'f>,
    values: Vec<Value<'f>>,
    size: Size,
    border: Border,
    read: Vec<Channel>,
}

impl<'f> Author<'f> {
    /// Mostly a recent value.
    fn any(&mut self) -> Value<'f> {
        match self.random.u8(..12) {
            0 | 1 => self.pixel.constant(pick(&mut self.random, &INTEGERS)),
            2 if self.random.bool() => self.pixel.constant(pick(&mut self.random, &FLOATS)),
            2..6 => pick(&mut self.random, &self.values),
            _ => pick(&mut self.random, &self.values[self.values.len().saturating_sub(2)..]),
        }
    }

    fn integer(&mut self) -> Value<'f> {
        let value = self.any();
        if value.range().is_some() { value } else { value.round(pick(&mut self.random, &[0, -70000]), 300) }
    }

    fn entries(&mut self, length: usize) -> Vec<i32> {
        let (low, high) = pick(&mut self.random, &[(0, 255), (-5, 5), (0, 65535), (-100_000, 100_000)]);
        (0..length).map(|_| self.random.i32(low..=high)).collect()
    }

    fn start(&mut self, fetched: &[Channel]) -> Value<'f> {
        let (pixel, Size { width, height }) = (self.pixel, self.size);
        match self.random.u8(..9) {
            0 => pixel.x(),
            1 => pixel.y(),
            2 => pixel.per_column(&self.entries(width as usize)),
            3 => pixel.per_row(&self.entries(height as usize)),
            4 => {
                let length = pick(&mut self.random, &[1, 16, 100, 256, 700]);
                pixel.lookup(&self.entries(length), self.integer())
            }
            5 => pixel.lookup(&FLOATS, self.integer()),
            6 | 7 if !fetched.is_empty() => {
                pixel.fetch(pick(&mut self.random, fetched), self.integer(), self.integer())
            }
            _ => {
                let reach = pick(&mut self.random, &[1, 1, 2, 7]);
                let offset = [0; 2].map(|_| self.random.i32(-reach..=reach));
                pixel.neighbour(pick(&mut self.random, &self.read), offset, self.border)
            }
        }
    }

    fn step(&mut self) -> Value<'f> {
        let (a, b) = (self.any(), self.any());
        match self.random.u8(..25) {
            0 | 1 => a + b,
            2 => a - b,
            3 => a * b,
            4 => a / b,
            5 => a.min(b),
            6 => a.max(b),
            7 => self.integer() & self.integer(),
            8 => self.integer() | self.integer(),
            9 => self.integer() ^ self.integer(),
            10 => self.integer() >> self.random.u32(..20),
            11 => self.integer() << self.random.u32(..9),
            12 => pick(&mut self.random, &[a.lt(b), a.ge(b), a.eq(b), a.ne(b)]),
            13 => self.integer().select(a, b),
            14 => pick(&mut self.random, &[a.gt(b), a.le(b), a.eq(b)]).select(self.any(), self.any()),
            15 => (a - b).abs(),
            16 => (a - b).max(0),
            17 => (a + b).min(pick(&mut self.random, &[255, 65535, 300])),
            18 => a * b + self.any(),
            19 => ((self.integer() & 65535) * (self.integer() & 32767)) >> self.random.u32(15..20),
            20 => a.clamp(0, pick(&mut self.random, &[255, 65535])),
            21 => -a,
            22 => a.sqrt(),
            23 => a.ge(b).select(a.le(self.any()).select(self.any(), 0), 0),
            _ => a.float(),
        }
    }
}

impl Operation for RandomFormula {
    fn name(&self) -> &'static str {
        "formula"
    }

    fn inputs(&self) -> usize {
        self.inputs
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (mut random, Picture { spec, channels, .. }) = (Rng::with_seed(self.seed), &inputs[0]);
        let halves = Format::Tensor(Tensor::new(Element::F16, 2, false).unwrap());
        let formats = [Format::Gray8, Format::Gray16, Format::S16, Format::F32, Format::Rgb8, Format::Rgba16, halves];
        let (format, (size, _)) = (pick(&mut random, &formats), lowering.describe(channels)?);
        let other =
            lowering.formula(pick(&mut random, &formats).element(), |pixel| vec![pixel.read(channels[0]) * 3 - 40])?;
        let results = lowering.formula(format.element(), |pixel| {
            let values = other.iter().chain(channels).map(|&channel| pixel.read(channel)).collect();
            let mut author =
                Author { border: border(&mut random), random, pixel, values, size, read: channels.clone() };
            let starts = pick(&mut author.random, &[0, 3]);
            for _ in 0..author.random.usize(1..16) {
                let fetched = inputs.get(1).map_or(&[][..], |picture| &picture.channels);
                let value = if author.random.u8(..10) < starts { author.start(fetched) } else { author.step() };
                author.values.push(value);
            }
            // Results that always saturate would hide mistakes.
            let result = |_| match (author.any(), author.random.bool()) {
                (value, true) if value.range().is_some() => (value ^ (value >> 8) ^ (value >> 16)) & 255,
                (value, _) => value,
            };
            let mut results: Vec<_> = format.components().map(result).collect();
            // A graph refuses a source that nothing reads.
            for picture in &inputs[1..] {
                let fetched = pixel.fetch(picture.channels[0], author.integer(), 1);
                results[0] = fetched.lt(100).select(fetched, results[0]);
            }
            results
        })?;
        Ok(Picture::new(spec.with_format(format), results))
    }
}
