//! NVIDIA's `libnvbufsurface`. Its structures grew in 2026, so these are the beginnings that both sizes share.

use std::ffi::c_void;
use std::sync::OnceLock;

use crate::dynamic::{self, functions};

/// `sizeof(NvBufSurface)` in each layout, with the place of a picture's further parameters in it.
pub(super) const LAYOUTS: [(usize, usize); 2] = [(64, 352), (72, 368)];
/// Pinned, device and unified memory, whose address the GPU can use as it is.
pub(super) const CUDA_MEMORIES: std::ops::RangeInclusive<u32> = 1..=3;
pub(super) const USUAL_MEMORY: u32 = 0;
pub(super) const SYSTEM_MEMORY: u32 = 6;
pub(super) const PITCH_LINEAR: u32 = 0;
pub(super) const BLOCK_LINEAR: u32 = 1;
pub(super) const GRAY8: u32 = 1;
const FOR_ENCODER: u32 = 0x1200;

#[repr(C)]
pub(super) struct Batch {
    gpu: u32,
    pub(super) size: u32,
    pub(super) filled: u32,
    is_contiguous: u32,
    pub(super) memory: u32,
    pub(super) pictures: *mut Picture,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Picture {
    pub(super) size: [u32; 2],
    pitch: u32,
    pub(super) color: u32,
    pub(super) layout: u32,
    descriptor: u64,
    pub(super) bytes: u32,
    pub(super) address: u64,
    pub(super) planes: u32,
    pub(super) widths: [u32; 4],
    pub(super) heights: [u32; 4],
    pub(super) pitches: [u32; 4],
    pub(super) offsets: [u32; 4],
    pub(super) plane_bytes: [u32; 4],
    pub(super) pixel_bytes: [u32; 4],
    reserved: [u64; 16],
    pub(super) on_host: [*const u8; 4],
    pub(super) egl_image: *mut c_void,
    nvmm: *mut c_void,
    /// Its first two words are the allocation's address and the picture's.
    pub(super) cuda_buffer: *const [u64; 2],
}

const _: () = assert!(size_of::<Picture>() == 336 && std::mem::offset_of!(Picture, on_host) == 280);

/// What each plane's further parameters say of its tiling.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Tilings {
    before: [u32; 8],
    pub(super) log_gobs: [u32; 4],
    between: [u32; 12],
    pub(super) modifiers: [u64; 4],
}

/// `NvBufSurfaceAllocateParams`, with room for any release's.
pub(super) fn allocation([width, height]: [u32; 2], color: u32, layout: u32, memory: u32) -> [u32; 64] {
    let mut words = [0; 64];
    words[1] = width;
    words[2] = height;
    words[5] = color;
    words[6] = layout;
    words[7] = memory;
    // The tag has had three places. In each layout, the other two are reserved, or a flag that reads this as false.
    for place in [10, 11, 19] {
        words[place] = FOR_ENCODER;
    }
    words
}

pub(super) type MapCall = unsafe extern "C" fn(*mut Batch, i32) -> i32;

functions! {
    pub(super) struct Functions {
        NvBufSurfaceAllocate(*mut *mut Batch, u32, *mut [u32; 64]) -> i32;
        NvBufSurfaceCopy(*mut Batch, *mut Batch) -> i32;
        NvBufSurfaceDestroy(*mut Batch) -> i32;
        NvBufSurface2Raw(*mut Batch, u32, u32, u32, u32, *mut u8) -> i32;
        NvBufSurfaceMap(*mut Batch, i32, i32, u32) -> i32;
        NvBufSurfaceUnMap(*mut Batch, i32, i32) -> i32;
        NvBufSurfaceSyncForCpu(*mut Batch, i32, i32) -> i32;
        NvBufSurfaceMapEglImage(*mut Batch, i32) -> i32;
        NvBufSurfaceUnMapEglImage(*mut Batch, i32) -> i32;
        Raw2NvBufSurface(*const u8, u32, u32, u32, u32, *mut Batch) -> i32;
    }
}

pub(super) struct Library {
    pub(super) call: Functions,
    /// To map and to unmap. Only the newest releases have them.
    pub(super) cuda_buffer: Option<[MapCall; 2]>,
}

pub(super) fn library() -> Result<&'static Library, &'static str> {
    static LIBRARY: OnceLock<Result<Library, String>> = OnceLock::new();
    let load = || {
        let files = dynamic::open(&["libnvbufsurface.so"]).or_else(|_| dynamic::open(&["libnvbufsurface.so.1.0.0"]))?;
        // SAFETY: both have that type.
        let [map, unmap] = ["NvBufSurfaceMapCudaBuffer", "NvBufSurfaceUnMapCudaBuffer"]
            .map(|name| unsafe { dynamic::find(files, name) }.ok());
        Ok(Library { call: Functions::load(files)?, cuda_buffer: map.zip(unmap).map(Into::into) })
    };
    LIBRARY.get_or_init(load).as_ref().map_err(String::as_str)
}
