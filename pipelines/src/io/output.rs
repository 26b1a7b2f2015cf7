//! Files that take their names only when they are whole, and never an input's.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use same_file::Handle;
use tempfile::TempPath;

use super::Media;
use super::{Place, Uri};
use crate::Error;

/// What the outputs of a run must leave alone: its inputs, and each other.
#[derive(Default)]
pub(crate) struct Protected {
    inputs: Vec<Place>,
    /// As [`resolved`] gives them.
    outputs: Vec<Place>,
}

/// The folder that holds `path`.
pub(super) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// `path` without links or `..`, as it will be once its missing folders are made.
pub(super) fn resolved(path: &Path) -> PathBuf {
    let step = |mut reached: PathBuf, component: Component| {
        match component {
            Component::ParentDir => _ = reached.pop(),
            other => reached.push(other),
        }
        reached.canonicalize().unwrap_or(reached)
    };
    std::path::absolute(path).map_or(path.into(), |path| path.components().fold(PathBuf::new(), step))
}

/// Pipes and terminals are left out: they hold nothing to overwrite, and opening one can block.
fn identity(place: &Place, standard: fn() -> std::io::Result<Handle>) -> Option<Handle> {
    match place {
        Place::Standard => {
            standard().ok().filter(|handle| handle.as_file().metadata().is_ok_and(|about| about.is_file()))
        }
        Place::File(path) => (path.is_file() || path.is_dir()).then(|| Handle::from_path(path).ok())?,
    }
}

fn overwrites(output: &Place, input: &Place) -> Error {
    Error::new(format!("writing {output} would overwrite the input {input}"), "write to another place")
}

impl Protected {
    pub(crate) fn add_file(&mut self, path: &Path) {
        self.inputs.push(Place::File(path.into()));
    }

    pub(crate) fn add_source(&mut self, uri: &Uri) -> Result<(), Error> {
        match uri {
            Uri::Stream(_, Place::Standard) if self.inputs.contains(&Place::Standard) => {
                return Err(Error::new("two sources read standard input", "give one of them a file or a named pipe")
                    .at_key("uri"));
            }
            Uri::Stream(_, place) => self.inputs.push(place.clone()),
            Uri::Pictures(path) => {
                self.add_file(path);
                // The pictures that a folder links to lie elsewhere.
                let entries = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
                entries.filter(|path| path.is_symlink() && path.is_file()).for_each(|link| self.add_file(&link));
            }
            Uri::Gstreamer(Media::File(path)) | Uri::Mcap(path, _) => self.add_file(path),
            Uri::Pattern | Uri::Null | Uri::V4l2(_) | Uri::Gstreamer(_) => {}
        }
        Ok(())
    }

    /// Takes `place` for one output.
    pub(super) fn claim(&mut self, place: &Place) -> Result<(), Error> {
        let claimed = if let Place::File(path) = place { Place::File(resolved(path)) } else { Place::Standard };
        let own = identity(&claimed, Handle::stdout);
        // A picture written into a folder that is being read would replace a frame, or be one in the next run.
        let folder =
            super::uri::is_picture(claimed.path()).then(|| Handle::from_path(parent(claimed.path())).ok()).flatten();
        let is_hit = |input: &&Place| {
            identity(input, Handle::stdin).is_some_and(|input| [&own, &folder].contains(&&Some(input)))
        };
        if let Some(input) = self.inputs.iter().find(is_hit) {
            return Err(overwrites(place, input));
        } else if self.outputs.contains(&claimed) {
            return Err(Error::new(format!("two sinks write {place}"), "give each its own `uri`"));
        }
        self.outputs.push(claimed);
        Ok(())
    }

    /// Takes the files of `folder` whose names `is_ours` accepts.
    pub(super) fn claim_each(
        &mut self,
        folder: &Path,
        pattern: &Path,
        is_ours: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        let (folder, place) = (resolved(folder), Place::File(pattern.into()));
        let is_hit = |input: &&Place| {
            let path = resolved(input.path());
            parent(&path) == folder && path.file_name().and_then(|name| name.to_str()).is_some_and(&is_ours)
        };
        self.inputs.iter().find(is_hit).map_or(Ok(()), |input| Err(overwrites(&place, input)))?;
        self.claim(&place)
    }
}

/// A builder of hidden files and folders that say what they are.
pub(super) fn partial(mode: u32) -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".planeflow-").suffix(".partial").permissions(std::fs::Permissions::from_mode(mode));
    builder
}

/// One output stream. A regular file is written under a temporary name; a pipe or a device is written as it is.
pub(super) struct Output {
    pub(super) file: BufWriter<File>,
    pub(super) place: Place,
    temporary: Option<TempPath>,
}

impl Output {
    pub(super) fn create(place: &Place, protected: &mut Protected) -> Result<Self, Error> {
        if *place == Place::Standard && std::io::IsTerminal::is_terminal(&std::io::stdout()) {
            let help = "pipe standard output to a program or a file";
            return Err(Error::new("frames would be written to the terminal", help));
        }
        Self::for_text(place, protected)
    }

    /// As `create`, but it may be a terminal.
    pub(super) fn for_text(place: &Place, protected: &mut Protected) -> Result<Self, Error> {
        protected.claim(place)?;
        let opened = match place {
            Place::Standard => {
                std::io::stdout().as_fd().try_clone_to_owned().map(|descriptor| (descriptor.into(), None))
            }
            Place::File(path) if path.exists() && !path.is_file() => File::create(path).map(|file| (file, None)),
            Place::File(path) => {
                let folder = parent(&resolved(path)).to_owned();
                let file = std::fs::create_dir_all(&folder).and_then(|()| partial(0o666).tempfile_in(folder));
                file.map(tempfile::NamedTempFile::into_parts).map(|(file, path)| (file, Some(path)))
            }
        };
        let (file, temporary) = opened.map_err(|error| Error::io("create", place.path(), &error))?;
        Ok(Self { file: BufWriter::new(file), place: place.clone(), temporary })
    }

    pub(super) fn is_regular_file(&self) -> bool {
        self.temporary.is_some()
    }

    pub(super) fn failed(&self, error: std::io::Error) -> Error {
        Error::io("write", self.place.path(), &error)
    }

    /// Writes one frame's bytes, and passes them on at once, so that a program at the other end of a pipe sees them.
    pub(super) fn write_frame(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.file.write_all(bytes).and_then(|()| self.file.flush()).map_err(|error| self.failed(error))
    }

    pub(super) fn finish(mut self) -> Result<(), Error> {
        self.file.flush().map_err(|error| self.failed(error))?;
        let renamed = self.temporary.take().map(|temporary| temporary.persist(resolved(self.place.path())));
        renamed.transpose().map(drop).map_err(|error| self.failed(error.error))
    }
}

/// A file of JSON Lines.
pub(crate) struct Lines(Output);

impl Lines {
    pub(crate) fn create(path: PathBuf, protected: &mut Protected) -> Result<Self, Error> {
        Output::create(&Place::File(path), protected).map(Self)
    }

    pub(crate) fn write(&mut self, line: &serde_json::Value) -> Result<(), Error> {
        self.0.write_frame(format!("{line}\n").as_bytes())
    }

    pub(crate) fn finish(self) -> Result<(), Error> {
        self.0.finish()
    }
}
