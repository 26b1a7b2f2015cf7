//! NVRTC, loaded at run time. `cudarc`'s loader knows neither version 13's name nor the toolkit's folder.

use std::ffi::{CString, OsString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use libloading::Library;

use super::Resources;
use super::driver::{Device, unavailable};
use crate::EngineError;

/// Names the library's file, for a toolkit in an unusual place or to choose among several.
const LIBRARY_VARIABLE: &str = "PLANEFLOW_NVRTC";
/// By major release, the newest first. The last could be of any.
const NAMES: [(u32, &str); 4] =
    [(13, "libnvrtc.so.13"), (12, "libnvrtc.so.12"), (11, "libnvrtc.so.11.2"), (0, "libnvrtc.so")];
const FOLDERS: [&str; 2] = ["", "/usr/local/cuda/lib64"];
/// Contraction would make floats differ from the CPU's.
pub(super) const OPTIONS: [&str; 3] = ["--fmad=false", "--std=c++14", "--disable-warnings"];

type Handle = *mut c_void;
type Strings = *const *const c_char;
type GetSize = unsafe extern "C" fn(Handle, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Handle, *mut u8) -> c_int;

/// NVIDIA's run-time compiler. It needs no GPU.
pub struct Nvrtc {
    version: [c_int; 2],
    create: unsafe extern "C" fn(*mut Handle, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int,
    compile: unsafe extern "C" fn(Handle, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Handle) -> c_int,
    log: (GetSize, GetBytes),
    cubin: (GetSize, GetBytes),
    _library: Library,
}

impl Nvrtc {
    /// The library that `PLANEFLOW_NVRTC` names, else the newest on the loader's path or in `/usr/local/cuda` whose
    /// kernels the driver can load.
    pub fn get() -> Result<&'static Self, EngineError> {
        static NVRTC: OnceLock<Result<Nvrtc, EngineError>> = OnceLock::new();
        NVRTC.get_or_init(Self::load).as_ref().map_err(Clone::clone)
    }

    /// As `get`, but one whose kernels `device` cannot load counts as missing.
    pub(super) fn for_device(device: &Device) -> Result<&'static Self, EngineError> {
        Self::get()?.no_later_than(device.driver_major())
    }

    fn no_later_than(&self, driver_major: u32) -> Result<&Self, EngineError> {
        let cure = "install the NVRTC of the driver's major release, or set PLANEFLOW_NVRTC to its file";
        let reason = || format!("NVRTC {} is newer than the driver, which is for CUDA {driver_major}", self.version());
        (self.version[0] as u32 <= driver_major).then_some(self).ok_or_else(|| unavailable(reason(), cure))
    }

    fn load() -> Result<Self, EngineError> {
        const CURE: &str = "install the CUDA toolkit's NVRTC (11.2 or later), or set PLANEFLOW_NVRTC to its file";
        let newest = Device::get().map_or(u32::MAX, Device::driver_major);
        let names = NAMES.iter().filter(|(major, _)| *major <= newest);
        let usual = names.flat_map(|(_, name)| FOLDERS.map(|folder| Path::new(folder).join(name).into_os_string()));
        let chosen = std::env::var_os(LIBRARY_VARIABLE);
        let candidates: Vec<OsString> = chosen.clone().map_or_else(|| usual.collect(), |file| vec![file]);
        // SAFETY: loading NVRTC runs only its own initialisers.
        let library = candidates.iter().find_map(|file| unsafe { Library::new(file) }.ok());
        let wanted = chosen.map_or("libnvrtc".into(), |file| file.to_string_lossy().into_owned());
        let library = library.ok_or_else(|| unavailable(format!("NVRTC ({wanted}) could not be loaded"), CURE))?;
        /// # Safety
        ///
        /// `T` is the function's type.
        unsafe fn find<T: Copy>(library: &Library, name: &str) -> Result<T, EngineError> {
            // SAFETY: as the caller promises.
            let symbol = unsafe { library.get::<T>(name.as_bytes()) };
            symbol.map(|symbol| *symbol).map_err(|_| unavailable(format!("NVRTC lacks {name}"), CURE))
        }
        // SAFETY: the types are those of nvrtc.h, and the library lives as long as the pointers.
        unsafe {
            let [mut major, mut minor] = [0; 2];
            find::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>(&library, "nvrtcVersion")?(
                &mut major, &mut minor,
            );
            Ok(Self {
                version: [major, minor],
                create: find(&library, "nvrtcCreateProgram")?,
                compile: find(&library, "nvrtcCompileProgram")?,
                destroy: find(&library, "nvrtcDestroyProgram")?,
                log: (find(&library, "nvrtcGetProgramLogSize")?, find(&library, "nvrtcGetProgramLog")?),
                cubin: (find(&library, "nvrtcGetCUBINSize")?, find(&library, "nvrtcGetCUBIN")?),
                _library: library,
            })
        }
    }

    /// Such as "12.6".
    pub fn version(&self) -> String {
        format!("{}.{}", self.version[0], self.version[1])
    }

    /// Such as 12.
    pub(super) fn major(&self) -> u32 {
        self.version[0] as u32
    }

    /// Compiles `source` for an architecture such as 87, to a cubin, which any driver of this major release loads.
    pub fn compile(&self, source: &str, architecture: u32) -> Result<Vec<u8>, EngineError> {
        self.run(source, architecture, &[]).map(|(cubin, _)| cubin)
    }

    /// What the one kernel in `source` takes when it is compiled for `architecture`, but for its launch bounds.
    pub fn resources(&self, source: &str, architecture: u32) -> Result<Resources, EngineError> {
        // From 12.9 on, NVRTC keeps a cache of its own, and says nothing of a kernel that it finds there.
        let uncached = (self.version >= [12, 9]).then_some("--no-cache");
        let (_, log) =
            self.run(source, architecture, &Vec::from_iter(uncached.into_iter().chain(["--ptxas-options=-v"])))?;
        let words: Vec<&str> = log.split([' ', ',', '\n']).collect();
        let before =
            |unit: &[&str]| words.windows(unit.len() + 1).find(|words| words[1..] == *unit)?[0].parse::<u32>().ok();
        let registers = before(&["registers"]).ok_or_else(|| EngineError::Compile {
            architecture: format!("sm_{architecture}"),
            log: "it reported no kernel; give the source one `__global__` function".into(),
        })?;
        let shared_bytes = before(&["bytes", "smem"]).unwrap_or(0) as usize;
        Ok(Resources { barriers: before(&["barriers"]).unwrap_or(1), ..Resources::new(registers, shared_bytes) })
    }

    /// The cubin and the log.
    fn run(&self, source: &str, architecture: u32, options: &[&str]) -> Result<(Vec<u8>, String), EngineError> {
        let failed = |log: &str| EngineError::Compile {
            architecture: format!("sm_{architecture}"),
            log: format!("{} (NVRTC {})", log.trim(), self.version()),
        };
        let text = |text: &str| CString::new(text).map_err(|_| failed("the source holds a NUL"));
        let target = format!("--gpu-architecture=sm_{architecture}");
        let options =
            OPTIONS.iter().chain(options).copied().chain([&*target]).map(text).collect::<Result<Vec<_>, _>>()?;
        let (source, options): (_, Vec<_>) = (text(source)?, options.iter().map(|option| option.as_ptr()).collect());
        let mut program = null_mut();
        // SAFETY: the strings outlive the calls, and each result is read into a buffer of the size that NVRTC gave.
        unsafe {
            if (self.create)(&mut program, source.as_ptr(), c"kernel.cu".as_ptr(), 0, null(), null()) != 0 {
                return Err(failed("it could not create a program"));
            }
            let read = |(get_size, get_bytes): (GetSize, GetBytes)| {
                let mut size = 0;
                get_size(program, &mut size);
                let mut bytes = vec![0; size];
                get_bytes(program, bytes.as_mut_ptr());
                bytes
            };
            let has_compiled = (self.compile)(program, options.len() as c_int, options.as_ptr()) == 0;
            let log = String::from_utf8_lossy(&read(self.log)).replace('\0', "");
            let result = if has_compiled { Ok((read(self.cubin), log)) } else { Err(failed(&log)) };
            (self.destroy)(&mut program);
            result
        }
    }
}
