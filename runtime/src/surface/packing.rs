//! MIPI CSI-2's packed samples, as in V4L2's `SRGGB10P` and `SRGGB12P`.

/// How the samples of a packed mosaic share bytes.
///
/// A row is whole groups. A group has the top 8 bits of each of its samples, and then one byte with the rest of them
/// all, the first sample's lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packing {
    /// The bits of a sample that lie in the shared byte.
    pub(crate) low_bits: u32,
}

impl Packing {
    /// The samples in a group: 4 at 10 bits, and 2 at 12.
    pub fn samples(self) -> usize {
        8 / self.low_bits as usize
    }

    /// The bytes of a group.
    pub(crate) fn bytes(self) -> usize {
        self.samples() + 1
    }

    /// For sample `x`: its own byte, the shared byte, and its first bit in that.
    pub(crate) fn place(self, x: usize) -> (usize, usize, u32) {
        let (start, within) = (x / self.samples() * self.bytes(), x % self.samples());
        (start + within, start + self.samples(), within as u32 * self.low_bits)
    }

    /// Sample `x` of a row whose bytes `byte` gives.
    pub fn read(self, x: usize, byte: impl Fn(usize) -> u8) -> u16 {
        let (own, shared, bit) = self.place(x);
        u16::from(byte(own)) << self.low_bits | u16::from(byte(shared) >> bit & self.low_mask())
    }

    /// Sets sample `x` of `row`, which must hold its whole group. Bits beyond the depth are dropped.
    pub fn write(self, x: usize, value: u16, row: &mut [u8]) {
        let (own, shared, bit) = self.place(x);
        row[own] = (value >> self.low_bits) as u8;
        row[shared] = row[shared] & !(self.low_mask() << bit) | (value as u8 & self.low_mask()) << bit;
    }

    pub(crate) fn low_mask(self) -> u8 {
        (1 << self.low_bits) - 1
    }
}
