//! A Jetson's hardware buffer, as CUDA sees it through EGL.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::driver::sys::{CUDA_MEMCPY2D, CUgraphicsResource, CUmemorytype, CUresult, culib};

use super::driver::{Device, Raw, call, check, receive};
use crate::Failure;
use crate::surface::Surface;

const ARRAY: u32 = 0;

/// `CUeglFrame`.
#[repr(C)]
struct Frame {
    planes: [u64; 3],
    sides: [u32; 3],
    pitch: u32,
    plane_count: u32,
    channels: u32,
    kind: u32,
    formats: [u32; 2],
}

type Register = unsafe extern "C" fn(*mut CUgraphicsResource, *mut c_void, u32) -> CUresult;
type GetFrame = unsafe extern "C" fn(*mut Frame, CUgraphicsResource, u32, u32) -> CUresult;

/// An `EGLImage` that is registered with CUDA until this is dropped.
pub struct EglImage {
    device: &'static Device,
    resource: Raw<CUgraphicsResource>,
    /// Addresses, or arrays' handles.
    planes: Vec<u64>,
    is_array: bool,
}

impl EglImage {
    /// # Safety
    ///
    /// `image` is an `EGLImage` that outlives the result.
    pub unsafe fn register(image: *mut c_void) -> Result<Self, Failure> {
        let device = Device::get().map_err(Failure::caused_by)?;
        device.bind()?;
        // SAFETY: the types are those of cudaEGL.h, and our caller promises the image.
        unsafe {
            let register = culib().get::<Register>(&b"cuGraphicsEGLRegisterImage"[..]).map_err(Failure::new)?;
            let get = culib().get::<GetFrame>(&b"cuGraphicsResourceGetMappedEglFrame"[..]).map_err(Failure::new)?;
            let resource = receive(|resource| check("cuGraphicsEGLRegisterImage", register(resource, image, 0)))?;
            let mut this = Self { device, resource: Raw(resource), planes: Vec::new(), is_array: false };
            let mut frame: Frame = std::mem::zeroed();
            check("cuGraphicsResourceGetMappedEglFrame", get(&mut frame, resource, 0, 0))?;
            this.planes.extend(frame.planes.iter().take(frame.plane_count as usize));
            this.is_array = frame.kind == ARRAY;
            Ok(this)
        }
    }

    /// Each plane's `CUdeviceptr`. A block-linear image has none, since it comes as arrays.
    pub fn addresses(&self) -> Option<&[u64]> {
        (!self.is_array).then_some(&self.planes)
    }

    /// Has the driver copy its arrays into rows in device memory, and waits for that.
    pub fn untile(&self, to: &Surface) -> Result<(), Failure> {
        let planes = to.layout().planes();
        let start = to.device_address().filter(|_| self.is_array && planes.len() == self.planes.len());
        let start = start.ok_or_else(|| Failure::new("the image does not have the surface's planes as arrays"))?;
        let _idle = to.buffer.settled(true, crate::sync::Deadline::after(crate::sync::PATIENCE));
        self.device.bind()?;
        for (plane, &array) in planes.iter().zip(&self.planes) {
            let copy = CUDA_MEMCPY2D {
                srcXInBytes: 0,
                srcY: 0,
                srcMemoryType: CUmemorytype::CU_MEMORYTYPE_ARRAY,
                srcHost: std::ptr::null(),
                srcDevice: 0,
                srcArray: std::ptr::with_exposed_provenance_mut(array as usize),
                srcPitch: 0,
                dstXInBytes: 0,
                dstY: 0,
                dstMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
                dstHost: null_mut(),
                dstDevice: start + plane.offset() as u64,
                dstArray: null_mut(),
                dstPitch: plane.pitch(),
                WidthInBytes: plane.row_bytes(),
                Height: plane.rows(),
            };
            // SAFETY: the driver checks the array's bounds, and the plane is inside the surface, which is idle.
            unsafe { call!(cuMemcpy2DAsync_v2(&copy, null_mut())) }?;
        }
        // SAFETY: the default stream is always there.
        unsafe { call!(cuStreamSynchronize(null_mut())) }
    }
}

impl Drop for EglImage {
    fn drop(&mut self) {
        // SAFETY: the resource is ours.
        self.device.release(|| unsafe { call!(cuGraphicsUnregisterResource(self.resource.0)) });
    }
}
