//! Frames as other libraries hold them: strided arrays, on the host or the GPU.

pub mod dlpack;
mod pictures;

use std::fmt;
use std::ptr::NonNull;

use planeflow::Fence;
use planeflow::surface::{External, Layout, Surface};

use crate::Error;
pub(crate) use pictures::Expectation;

/// The type of an array's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    /// NumPy's letter for its kind, such as `u`, `i` or `f`.
    pub letter: char,
    /// Of one value.
    pub bytes: usize,
}

impl Number {
    const BYTE: Self = Self { letter: 'u', bytes: 1 };
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.letter {
            'u' => "uint",
            'i' => "int",
            'f' => "float",
            'b' => return f.write_str("bool"),
            _ => return f.write_str("values that are not plain numbers"),
        };
        write!(f, "{kind}{}", 8 * self.bytes)
    }
}

/// Where an array's values lie. It owns none of them.
#[derive(Clone, Debug)]
pub struct Array {
    /// Of the value whose indices are all 0.
    pub address: u64,
    /// Whether that is a `CUdeviceptr` of device 0.
    pub is_on_gpu: bool,
    /// The type of its values.
    pub number: Number,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The bytes from one value to the next on each axis.
    pub strides: Vec<isize>,
}

/// A shape as NumPy prints it.
fn tuple(sides: &[impl ToString]) -> String {
    let sides: Vec<String> = sides.iter().map(ToString::to_string).collect();
    format!("({}{})", sides.join(", "), if sides.len() == 1 { "," } else { "" })
}

impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", tuple(&self.shape), self.number)
    }
}

impl Array {
    /// One at address 0 of the host, with nothing between its values.
    pub fn packed(number: Number, shape: Vec<usize>) -> Self {
        let mut strides = vec![number.bytes as isize; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(shape[axis] as isize);
        }
        Self { address: 0, is_on_gpu: false, number, shape, strides }
    }

    /// The bytes in one run of the axes from `first` on, if nothing lies between their values.
    fn run_bytes(&self, first: usize) -> Option<usize> {
        let mut axes = self.shape[first..].iter().zip(&self.strides[first..]).rev();
        axes.try_fold(self.number.bytes, |bytes, (&side, &stride)| {
            (side == 1 || stride == bytes as isize).then(|| bytes.saturating_mul(side))
        })
    }

    /// Appends the values from `start` on, of the axes from `axis` on.
    ///
    /// # Safety
    ///
    /// They are in the host's memory, and can be read.
    unsafe fn gather(&self, start: *const u8, axis: usize, packed: &mut Vec<u8>) {
        let last_run = |bytes| {
            // SAFETY: as our caller promises.
            packed.extend_from_slice(unsafe { std::slice::from_raw_parts(start, bytes) });
        };
        if self.run_bytes(axis).map(last_run).is_some() {
            return;
        }
        let starts = (0..self.shape[axis]).map(|index| start.wrapping_offset(index as isize * self.strides[axis]));
        // SAFETY: as our caller promises.
        unsafe {
            // Reversed colours are common, and a call for each byte would take many times the kernel's time.
            if axis + 1 == self.shape.len() && self.number.bytes == 1 {
                packed.extend(starts.map(|value| *value));
            } else {
                starts.for_each(|start| self.gather(start, axis + 1, packed));
            }
        }
    }

    /// A surface with a copy of its values, which make up a frame of `layout`.
    ///
    /// # Safety
    ///
    /// Its values can be read.
    pub(crate) unsafe fn copy(&self, layout: Layout) -> Result<Surface, Error> {
        if self.is_on_gpu {
            let message =
                format!("the frame on the GPU has the strides {}, and so no plain rows", tuple(&self.strides));
            return Err(Error::new(message, "make it contiguous first"));
        }
        let mut packed = Vec::with_capacity(layout.bytes());
        // SAFETY: as our caller promises.
        unsafe { self.gather(self.address as *const u8, 0, &mut packed) };
        Ok(Surface::wrap(packed, layout)?)
    }

    /// A surface of the same memory, whose work waits for `ready`.
    ///
    /// # Safety
    ///
    /// It lies as `layout` says. Until `owner` is dropped it can be read, and after `ready` nothing writes it.
    pub(crate) unsafe fn import(
        &self,
        layout: Layout,
        ready: Option<Fence>,
        owner: impl Send + 'static,
    ) -> Result<Surface, Error> {
        let bytes = layout.extent();
        let memory = match NonNull::new(self.address as *mut u8) {
            None => return Err(Error::new("the frame has no memory", "give an array that holds its values")),
            Some(_) if self.is_on_gpu => External::Cuda { address: self.address, bytes },
            Some(address) => External::Host { address, bytes },
        };
        // SAFETY: as our caller promises, and no step writes a source's surface.
        Ok(unsafe { Surface::import(memory, layout, ready, owner) }?)
    }
}
