//! C libraries that only some machines have, and that are loaded when first used.

use libloading::Library;

/// Opens each of `files` for good, since such libraries leave threads and exit handlers behind.
pub(crate) fn open(files: &[&str]) -> Result<&'static [Library], String> {
    // SAFETY: the names are ours, and loading runs only those libraries' own initialisers.
    let opened =
        files.iter().map(|file| unsafe { Library::new(*file) }.map_err(|_| format!("{file} cannot be loaded")));
    Ok(opened.collect::<Result<Vec<_>, _>>()?.leak())
}

/// # Safety
///
/// `T` is the type of the symbol called `name`.
pub(crate) unsafe fn find<T: Copy>(libraries: &[Library], name: &str) -> Result<T, String> {
    // SAFETY: as our caller promises.
    let found = libraries.iter().find_map(|library| unsafe { library.get::<T>(name.as_bytes()) }.ok());
    found.map(|symbol| *symbol).ok_or_else(|| format!("it has no {name}"))
}

/// Declares a struct with a field for each of a library's functions, and its `load`.
macro_rules! functions {
    ($visibility:vis struct $table:ident { $($name:ident $arguments:tt $(-> $result:ty)?;)* }) => {
        #[allow(non_snake_case, clippy::type_complexity)]
        $visibility struct $table {
            $($visibility $name: unsafe extern "C" fn $arguments $(-> $result)?,)*
        }

        impl $table {
            fn load(libraries: &[libloading::Library]) -> Result<Self, String> {
                // SAFETY: the types are those of the library's headers.
                Ok(Self { $($name: unsafe { $crate::dynamic::find(libraries, stringify!($name)) }?,)* })
            }
        }
    };
}

pub(crate) use functions;
