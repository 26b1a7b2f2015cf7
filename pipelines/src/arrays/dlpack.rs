//! Arrays as DLPack describes them.

use dlpark::ffi::{DLDataType, DLDataTypeCode, DLDevice, DLDeviceType};
pub use dlpark::ffi::{DLManagedTensor, DLManagedTensorVersioned, DLPackExchangeAPI, DLTensor};

use super::{Array, Number};
use crate::Error;

const CODES: [(DLDataTypeCode, char); 4] = [
    (DLDataTypeCode::UINT, 'u'),
    (DLDataTypeCode::INT, 'i'),
    (DLDataTypeCode::FLOAT, 'f'),
    (DLDataTypeCode::BOOL, 'b'),
];
const MOST_AXES: i32 = 64;

/// Whether a device, by DLPack's kind and number, is the GPU. One that is neither that nor the host is refused.
pub fn is_gpu(kind: u32, number: i32) -> Result<bool, Error> {
    let help = "move it to the host, or to CUDA device 0; CUDA_VISIBLE_DEVICES chooses which GPU that is";
    match (DLDeviceType(kind), number) {
        (DLDeviceType::CPU | DLDeviceType::CUDAHOST, _) => Ok(false),
        (DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED, 0) => Ok(true),
        (DLDeviceType::CUDA, _) => Err(Error::new(format!("the frame is on CUDA device {number}"), help)),
        _ => Err(Error::new(format!("the frame is on a device of DLPack's kind {kind}"), help)),
    }
}

impl Array {
    /// The array that `tensor` describes.
    ///
    /// # Safety
    ///
    /// Its `shape` and its `strides` are null, or hold `ndim` values.
    pub unsafe fn of_dlpack(tensor: &DLTensor) -> Result<Self, Error> {
        let refuse = |fault: &str| Error::new(format!("the frame's DLTensor has {fault}"), "fill in all its fields");
        let axes = |values: *mut i64| {
            let is_there = !values.is_null() && (1..=MOST_AXES).contains(&tensor.ndim);
            // SAFETY: as our caller promises.
            is_there.then(|| unsafe { std::slice::from_raw_parts(values, tensor.ndim as usize) })
        };
        let shape = axes(tensor.shape).ok_or_else(|| refuse("no shape"))?;
        let shape = shape.iter().map(|&side| usize::try_from(side).map_err(|_| refuse("a negative length")));
        let DLDataType { code, bits, lanes } = tensor.dtype;
        let is_plain = |(known, _): &&(DLDataTypeCode, char)| *known == code && lanes == 1 && bits.is_multiple_of(8);
        let letter = CODES.iter().find(is_plain).map_or('?', |&(_, letter)| letter);
        let number = Number { letter, bytes: usize::from(bits / 8) };
        let mut array = Self::packed(number, shape.collect::<Result<_, _>>()?);
        if tensor.data.is_null() && !array.shape.contains(&0) {
            return Err(refuse("no data"));
        }
        if let Some(strides) = axes(tensor.strides) {
            array.strides = strides.iter().map(|&it| (it as isize).saturating_mul(number.bytes as isize)).collect();
        }
        array.address = (tensor.data as u64).wrapping_add(tensor.byte_offset);
        array.is_on_gpu = is_gpu(tensor.device.device_type.0, tensor.device.device_id)?;
        Ok(array)
    }
}

/// An array's `DLTensor`, with the lists that it points to.
pub struct Described {
    /// It is valid while this lives, wherever this is moved.
    pub tensor: DLTensor,
    _axes: Vec<i64>,
}

impl From<&Array> for Described {
    fn from(Array { address, is_on_gpu, number, shape, strides }: &Array) -> Self {
        let strides = strides.iter().map(|&stride| stride as i64 / number.bytes as i64);
        let mut axes: Vec<i64> = shape.iter().map(|&side| side as i64).chain(strides).collect();
        let code = CODES.iter().find(|(_, letter)| *letter == number.letter).map_or(CODES[0].0, |&(code, _)| code);
        let start = axes.as_mut_ptr();
        let tensor = DLTensor {
            data: *address as *mut _,
            device: DLDevice {
                device_type: if *is_on_gpu { DLDeviceType::CUDA } else { DLDeviceType::CPU },
                device_id: 0,
            },
            ndim: shape.len() as i32,
            dtype: DLDataType { code, bits: 8 * number.bytes as u8, lanes: 1 },
            shape: start,
            strides: start.wrapping_add(shape.len()),
            byte_offset: 0,
        };
        Self { tensor, _axes: axes }
    }
}
