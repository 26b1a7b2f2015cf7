//! Finding and loading ONNX Runtime.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock, Once, OnceLock};

use ort::logging::LogLevel;
use planeflow::primitive::StageError;

/// The variable is the one that `ort`'s other users know.
const LIBRARY_VARIABLE: &str = "ORT_DYLIB_PATH";
const FILE: &str = "libonnxruntime.so";

/// Prints the folders of the package that it is given. Its first line keeps the working folder's modules out.
const FIND_PACKAGE: &str = "import sys; sys.path = [path for path in sys.path if path]
import importlib.util
print(*importlib.util.find_spec(sys.argv[1]).submodule_search_locations, sep='\\n')";

/// What the GPU's providers link to, each after those that it needs.
const CUDA_LIBRARIES: [&str; 7] = ["cudart", "nvrtc", "cublasLt", "cublas", "curand", "cufft", "cudnn"];

pub(super) struct Library {
    pub(super) path: PathBuf,
    pub(super) version: String,
    is_pips: bool,
}

/// ONNX Runtime's message on one line. A semicolon would look like the start of our cure.
pub(super) fn cause(error: impl ToString) -> String {
    error.to_string().replace(';', ",").split_whitespace().collect::<Vec<_>>().join(" ").trim_end_matches('.').into()
}

/// `sys.path`, where we run inside Python.
#[doc(hidden)]
pub static PYTHON_PATH: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Where that Python, or else the `python3` on the path, would import `package` from.
fn package_folders(package: &str) -> Vec<PathBuf> {
    if let Some(folders) = PYTHON_PATH.get() {
        return folders.iter().filter(|folder| folder.is_absolute()).map(|folder| folder.join(package)).collect();
    }
    let asked = Command::new("python3").args(["-c", FIND_PACKAGE, package]).stdin(Stdio::null()).output();
    let lines = asked.map(|output| output.stdout).unwrap_or_default();
    let lines = lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
    lines.map(|line| OsStr::from_bytes(line).into()).collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_named(path: &Path, start: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_bytes().starts_with(start.as_bytes()))
}

/// The one that the user names, else the system's, else pip's. With it, whether it is pip's.
fn find() -> Option<(PathBuf, bool)> {
    let named = std::env::var_os(LIBRARY_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
    let installed = || {
        let names = [FILE.into(), format!("{FILE}.1")].map(PathBuf::from);
        names.into_iter().find(|name| ort::util::preload_dylib(name).is_ok())
    };
    let pips = || {
        let folders = package_folders("onnxruntime");
        folders.iter().flat_map(|folder| entries(&folder.join("capi"))).find(|path| is_named(path, FILE))
    };
    named.or_else(installed).map(|path| (path, false)).or_else(|| Some((pips()?, true)))
}

fn version_of(path: &Path) -> Result<String, libloading::Error> {
    // SAFETY: it is loaded as `ort` loads it, and every release has this function, which gives a static text.
    unsafe {
        let library = std::mem::ManuallyDrop::new(libloading::Library::new(path)?);
        let base = library.get::<unsafe extern "C" fn() -> *const ort::sys::OrtApiBase>(&b"OrtGetApiBase"[..])?;
        Ok(CStr::from_ptr(((*base()).GetVersionString)()).to_string_lossy().into())
    }
}

fn load() -> Result<Library, StageError> {
    let refuse = |reason: String| {
        let help = format!(
            "run `pip install onnxruntime`, or set {LIBRARY_VARIABLE} to the {FILE} of release 1.17 or later; \
             `planeflow doctor` says how to get one for a GPU"
        );
        StageError::new(format!("ONNX Runtime cannot be loaded: {reason}"), help).at("op")
    };
    let (path, is_pips) = find().ok_or_else(|| refuse(format!("neither the system nor python3 has {FILE}")))?;
    let version = version_of(&path)
        .map_err(|error| refuse(std::error::Error::source(&error).map_or_else(|| cause(&error), cause)))?;
    let environment = ort::init_from(&path).map_err(|error| refuse(cause(error)))?;
    // Its errors come back to us as well, and are then reported once.
    let log = |level, _: &str, _: &str, _: &str, message: &str| match level {
        LogLevel::Warning => log::warn!("ONNX Runtime: {message}"),
        _ => log::trace!("ONNX Runtime: {message}"),
    };
    environment.with_telemetry(false).with_logger(Arc::new(log)).commit();
    // `ort` would release it at exit, after the library's own destructors, which crashes every version before 1.23.
    std::mem::forget(ort::environment::Environment::current().map_err(|error| refuse(cause(error)))?);
    Ok(Library { path, version, is_pips })
}

impl Library {
    pub(super) fn get() -> Result<&'static Self, StageError> {
        static LIBRARY: LazyLock<Result<Library, StageError>> = LazyLock::new(load);
        LIBRARY.as_ref().map_err(Clone::clone)
    }

    /// pip puts CUDA's libraries where the loader does not look.
    pub(super) fn load_cuda(&self) {
        static LOADED: Once = Once::new();
        if !self.is_pips || !self.path.with_file_name("libonnxruntime_providers_cuda.so").exists() {
            return;
        }
        LOADED.call_once(|| {
            let packages = package_folders("nvidia").into_iter().flat_map(|folder| entries(&folder));
            let files: Vec<PathBuf> = packages.flat_map(|package| entries(&package.join("lib"))).collect();
            for name in CUDA_LIBRARIES {
                for file in files.iter().filter(|file| is_named(file, &format!("lib{name}.so."))) {
                    // The provider says which one it then lacks.
                    let _ = ort::util::preload_dylib(file);
                }
            }
        });
    }
}
