//! Moves the bytes of one tile, as its descriptor says.

use std::ops::Range;
use std::ptr::NonNull;

use super::{Channel, Descriptor, Side};
use crate::surface::rows::{Rows, RowsMut, copy_rows};
use crate::surface::{Plane, Tiling};

/// The memory of a bound plane.
#[derive(Clone, Copy)]
pub(super) struct Dram(pub(super) NonNull<[u8]>);

// SAFETY: it only names memory. Whoever runs a program says that it may be used.
unsafe impl Send for Dram {}

impl Dram {
    /// # Safety
    ///
    /// The memory at `start` holds `plane`.
    pub(super) unsafe fn of(start: NonNull<u8>, plane: &Plane) -> Self {
        // SAFETY: as the caller promises.
        Self(NonNull::slice_from_raw_parts(unsafe { start.add(plane.offset) }, plane.span().len()))
    }
}

/// One iteration of a descriptor that has passed the rules.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub(super) descriptor: Descriptor,
    /// Its place in the table.
    pub(super) index: usize,
    pub(super) iteration: usize,
}

/// The one or two runs of `bytes` bytes from `position`: two if a circular side wraps there.
#[inline]
pub(super) fn runs(side: &Side, position: i64, bytes: usize) -> [Range<usize>; 2] {
    let Some(circular) = side.circular else { return [position as usize..position as usize + bytes, 0..0] };
    let start = circular.start + (position - circular.start as i64).rem_euclid(circular.size as i64) as usize;
    let first = bytes.min(circular.start + circular.size - start);
    [start..start + first, circular.start..circular.start + bytes - first]
}

impl Transfer {
    /// Where each row of a side starts.
    fn rows(&self, side: &Side, log_gobs: u32, count: u32) -> impl Iterator<Item = i64> + use<> {
        let (start, pitch) = (
            side.position(self.descriptor.pixel_bytes, log_gobs, self.iteration),
            side.pitch * self.descriptor.pixel_bytes,
        );
        (0..i64::from(count)).map(move |row| start + row * i64::from(pitch))
    }

    fn vmem_sides(&self) -> impl Iterator<Item = Side> + use<> {
        let side = *self.descriptor.sides()[1];
        [side].into_iter().chain(self.descriptor.second_destination.map(|offset| Side {
            offset,
            circular: None,
            ..side
        }))
    }

    /// The VMEM that it fills or sends.
    pub(super) fn vmem_runs(&self) -> impl Iterator<Item = Range<usize>> {
        let Descriptor { tile: [columns, rows], pixel_bytes, .. } = self.descriptor;
        let (bytes, rows) = ((columns * pixel_bytes) as usize, if columns == 0 { 0 } else { rows });
        self.vmem_sides().flat_map(move |side| {
            // Rows with no gaps between them are one run, which is far quicker to track.
            let (bytes, rows) =
                if side.pitch == columns { (bytes * rows as usize, rows.min(1)) } else { (bytes, rows) };
            self.rows(&side, 0, rows).flat_map(move |row| runs(&side, row, bytes)).filter(|run| !run.is_empty())
        })
    }

    /// # Safety
    ///
    /// `buffers` are those that the descriptor was checked against, and nothing else uses the bytes that it moves.
    pub(super) unsafe fn execute(&self, channel: &Channel, vmem: &mut [u8], buffers: &[Dram], line: &mut Vec<u8>) {
        let (descriptor, [outer, inner]) = (&self.descriptor, self.descriptor.sides());
        let ([columns, rows], pixel) = (descriptor.tile, descriptor.pixel_bytes as usize);
        let Some(buffer) = outer.buffer.filter(|_| columns > 0) else { return };
        let dram = DramSide {
            memory: buffers[buffer.0],
            side: outer,
            pitch: outer.pitch as usize * pixel,
            tiling: Tiling::block_linear(1 << channel.log_gobs, channel.gob),
        };
        let bytes = columns as usize * pixel;
        let positions = [(outer, channel.log_gobs), (inner, 0)]
            .map(|(side, log_gobs)| side.position(pixel as u32, log_gobs, self.iteration) as usize);
        let is_plain = descriptor.padding == [0; 2]
            && descriptor.second_destination.is_none()
            && [outer, inner].iter().all(|side| side.circular.is_none() && side.pitch >= columns);
        // A plain tile is a plane on both sides, and goes whole GOBs at a time.
        if let Some(far) =
            is_plain.then(|| dram.plane(positions[0], bytes, rows as usize)).filter(|far| far.row_bytes == bytes)
        {
            let near = Plane { offset: positions[1], pitch: inner.pitch as usize * pixel, ..far.packed() };
            // SAFETY: as the caller promises, and `plane` has checked the bounds.
            return unsafe {
                if descriptor.is_inbound() {
                    copy_rows(&Rows::new(dram.memory.0.as_ref(), far), &mut RowsMut::new(vmem, near))
                } else {
                    copy_rows(&Rows::new(vmem, near), &mut RowsMut::band(dram.memory.0.cast(), far, 0..far.rows))
                }
            };
        }
        line.resize(2 * bytes, 0);
        let (line, spare) = line.split_at_mut(bytes);
        if !descriptor.is_inbound() {
            for (from, to) in self.rows(inner, 0, rows).zip(self.rows(outer, channel.log_gobs, rows)) {
                let [first, second] = runs(inner, from, bytes);
                let row = if second.is_empty() { &vmem[first] } else { join(vmem, [first, second], line) };
                // SAFETY: as the caller promises.
                unsafe { dram.write(to, row, spare) };
            }
            return;
        }
        let (data, constant) = (descriptor.data(), channel.pad_value.to_le_bytes());
        let before = [0, 1].map(|axis| if descriptor.pads_after[axis] { 0 } else { descriptor.padding[axis] });
        let (first, filled) = (positions[0] as i64, before[0] as usize * pixel..(before[0] + data[0]) as usize * pixel);
        for side in self.vmem_sides() {
            for (row, to) in (0..).zip(self.rows(&side, 0, rows)) {
                let [head, tail] = runs(&side, to, bytes);
                let target = if tail.is_empty() { &mut vmem[head.clone()] } else { &mut *line };
                let source_row = row.max(before[1]).min(before[1] + data[1] - 1);
                let filled = if descriptor.extends_edge || source_row == row { filled.clone() } else { 0..0 };
                // SAFETY: as the caller promises.
                unsafe {
                    dram.read(
                        first + i64::from(source_row - before[1]) * dram.pitch as i64,
                        &mut target[filled.clone()],
                    )
                };
                for (padding, edge) in
                    [(0..filled.start, filled.start), (filled.end..bytes, filled.end.saturating_sub(pixel))]
                {
                    for byte in padding {
                        target[byte] =
                            if descriptor.extends_edge { target[edge + byte % pixel] } else { constant[byte % pixel] };
                    }
                }
                if !tail.is_empty() {
                    vmem[tail].copy_from_slice(&line[head.len()..]);
                    vmem[head.clone()].copy_from_slice(&line[..head.len()]);
                }
            }
        }
    }
}

fn join<'a>(memory: &[u8], [head, tail]: [Range<usize>; 2], line: &'a mut [u8]) -> &'a [u8] {
    line[..head.len()].copy_from_slice(&memory[head.clone()]);
    line[head.len()..].copy_from_slice(&memory[tail]);
    line
}

struct DramSide<'a> {
    memory: Dram,
    side: &'a Side,
    pitch: usize,
    /// If the side is block-linear.
    tiling: Tiling,
}

impl DramSide<'_> {
    /// The rows from `position` on. Block-linear ones end at the pitch, if that comes first.
    fn plane(&self, position: usize, row_bytes: usize, rows: usize) -> Plane {
        let mut plane =
            Plane { offset: position, pitch: self.pitch.max(row_bytes), ..Plane::packed_bytes(row_bytes, rows) };
        if self.side.block_linear {
            let origin = [position % self.pitch, position / self.pitch];
            plane = Plane {
                offset: 0,
                pitch: self.pitch,
                row_bytes: row_bytes.min(self.pitch - origin[0]),
                tiling: self.tiling,
                origin,
                ..plane
            };
        }
        assert!(plane.span().end <= self.memory.0.len(), "the rules keep every transfer inside its buffer");
        plane
    }

    /// Calls `visit` with each piece of a row as a plane of one row, and the piece's bytes of the row.
    fn pieces(&self, position: i64, bytes: usize, mut visit: impl FnMut(Plane, Range<usize>)) {
        let mut done = 0;
        for mut run in runs(self.side, position, bytes) {
            while !run.is_empty() {
                let piece = self.plane(run.start, run.len(), 1);
                visit(piece, done..done + piece.row_bytes);
                (run.start, done) = (run.start + piece.row_bytes, done + piece.row_bytes);
            }
        }
    }

    /// # Safety
    ///
    /// Nothing writes the buffer meanwhile.
    unsafe fn read(&self, position: i64, row: &mut [u8]) {
        // SAFETY: as the caller promises.
        let memory = unsafe { self.memory.0.as_ref() };
        self.pieces(position, row.len(), |piece, bytes| Rows::new(memory, piece).copy_row(0, &mut row[bytes]));
    }

    /// # Safety
    ///
    /// Nothing else touches these bytes meanwhile.
    unsafe fn write(&self, position: i64, row: &[u8], spare: &mut [u8]) {
        self.pieces(position, row.len(), |piece, bytes| {
            // SAFETY: as the caller promises, and `pieces` has checked the bounds.
            unsafe { RowsMut::band(self.memory.0.cast(), piece, 0..1) }
                .write(0, spare, |to| to.copy_from_slice(&row[bytes]));
        });
    }
}
