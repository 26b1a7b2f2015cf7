//! Copies: by the copy engines where rows stay rows, and by a kernel where the tiling changes.

use std::ptr::null_mut;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use cudarc::driver::sys::{CUDA_MEMCPY2D, CUmemorytype, CUstream};

use super::driver::call;
use super::function::{Function, Launch};
use super::memory::PIECE;
use crate::Failure;
use crate::surface::{MAX_PLANES, Plane, Surface};

pub(super) const RETILE_SOURCE: &str = include_str!("retile.cu");
pub(super) const RETILE_ENTRY: &std::ffi::CStr = c"retile";
pub(super) const RETILE_THREADS: u32 = 128;

/// A surface's address for the copy engines. With unified addressing, the driver knows which memory that is.
pub(super) fn unified_address(surface: &Surface) -> u64 {
    let host = || surface.host_address().map_or(0, |start| start.as_ptr().expose_provenance() as u64);
    surface.device_address().unwrap_or_else(host)
}

/// Whether the plane is a gapless run of samples.
pub(super) fn is_dense(plane: &Plane) -> bool {
    plane.span().len() == plane.row_bytes * plane.rows
}

/// Whether one run of bytes can be copied. Tiles take their padding along.
fn is_one_run(from: &Plane, to: &Plane) -> bool {
    let same_tiles = from.is_tiled() && !from.is_cropped && *from == Plane { offset: from.offset, ..*to };
    same_tiles || from.tiling == to.tiling && is_dense(from) && is_dense(to)
}

/// Whether the copy is for the copy engines. On the device a kernel is faster with tiles, and leaves their padding.
pub(super) fn is_direct(from: &Surface, to: &Surface) -> bool {
    let crosses_bus = from.device_address().is_none() || to.device_address().is_none();
    let mut planes = from.layout().planes().iter().zip(to.layout().planes());
    planes.all(|(from, to)| !(from.is_tiled() || to.is_tiled()) || crosses_bus && is_one_run(from, to))
}

/// # Safety
///
/// Both ranges stay valid, and free of other accesses, until the stream has passed the copy.
pub(super) unsafe fn copy_bytes(stream: CUstream, from: u64, to: u64, bytes: usize) -> Result<(), Failure> {
    // SAFETY: as the caller promises.
    unsafe { call!(cuMemcpyAsync(to, from, bytes, stream)) }
}

/// Copies surfaces for which [`is_direct`] holds.
///
/// # Safety
///
/// As for [`copy_bytes`], for both surfaces.
pub(super) unsafe fn copy_direct(stream: CUstream, from: &Surface, to: &Surface) -> Result<(), Failure> {
    let (source, target) = (unified_address(from), unified_address(to));
    let mut planes = from.layout().planes().iter().zip(to.layout().planes()).peekable();
    while let Some((from, to)) = planes.next() {
        let (source, target) = (source + from.offset as u64, target + to.offset as u64);
        if is_one_run(from, to) {
            // Planes that follow each other on both sides go as one transfer, since each has a fixed cost.
            let mut bytes = from.span().len();
            while let Some((next, _)) = planes
                .next_if(|(a, b)| is_one_run(a, b) && (a.offset, b.offset) == (from.offset + bytes, to.offset + bytes))
            {
                bytes += next.span().len();
            }
            // SAFETY: as the caller promises.
            unsafe { copy_bytes(stream, source, target, bytes) }?;
            continue;
        }
        let copy = CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            srcHost: std::ptr::null(),
            srcDevice: source,
            srcArray: null_mut(),
            srcPitch: from.pitch,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            dstHost: null_mut(),
            dstDevice: target,
            dstArray: null_mut(),
            dstPitch: to.pitch,
            WidthInBytes: from.row_bytes,
            Height: from.rows,
        };
        // SAFETY: as the caller promises.
        unsafe { call!(cuMemcpy2DAsync_v2(&copy, stream)) }?;
    }
    Ok(())
}

/// As in `retile.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Side {
    start: u64,
    pitch: i32,
    log_gobs: i16,
    shifts: [u8; 2],
    origin: [i32; 2],
}

/// As in `retile.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct PlaneCopy {
    sides: [Side; 2],
    row_bytes: i32,
    rows: i32,
    is_aligned: i32,
    unused: i32,
}

/// A launch that copies between two sets of planes, each with the device address that its offsets count from.
pub(super) fn retile(function: &Arc<Function>, from: (u64, &[Plane]), to: (u64, &[Plane])) -> Launch {
    let side = |address: u64, plane: &Plane| Side {
        start: address + plane.offset as u64,
        pitch: plane.pitch as i32,
        log_gobs: plane.tiling.blocks().map_or(-1, |(gobs, _)| gobs.ilog2() as i16),
        origin: plane.origin.map(|at| at as i32),
        shifts: [plane.gob().offset(16, 0) / 16, plane.gob().offset(0, 2) / 2].map(|place| place.ilog2() as u8),
    };
    let (mut copies, mut grid) = ([PlaneCopy::zeroed(); MAX_PLANES], [1, 1, from.1.len() as u32]);
    for (copy, (source, target)) in copies.iter_mut().zip(from.1.iter().zip(to.1)) {
        let sides = [side(from.0, source), side(to.0, target)];
        let is_aligned =
            sides.iter().all(|side| (side.start | (side.pitch | side.origin[0]) as u64).is_multiple_of(PIECE as u64));
        let (row_bytes, rows) = (source.row_bytes as u32, source.rows as u32);
        *copy = PlaneCopy {
            sides,
            row_bytes: row_bytes as i32,
            rows: rows as i32,
            is_aligned: is_aligned.into(),
            unused: 0,
        };
        grid = [grid[0].max(row_bytes.div_ceil(256)), grid[1].max(rows.div_ceil(32)), grid[2]];
    }
    Launch::new(function, grid, RETILE_THREADS, &copies)
}
