//! What the outputs of a run must leave alone: its inputs, and each other.

use std::path::Path;

use same_file::Handle;

use super::{Destination, parent, resolved};
use crate::Error;
use crate::io::uri::is_picture;
use crate::io::{Media, Place, Uri, bag};

#[derive(Default)]
pub(crate) struct Protected {
    inputs: Vec<Place>,
    /// As [`resolved`] gives them.
    outputs: Vec<Place>,
    /// Whether the run's frames cannot be read again.
    pub(crate) is_capture: bool,
    pub(in crate::io) bags: bag::Bags,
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
            Uri::Media(Media::File(path)) => self.add_file(path),
            Uri::Bag(path, _) => bag::files(path).iter().for_each(|file| self.add_file(file)),
            Uri::Pattern | Uri::Null | Uri::Unset(_) | Uri::V4l2(_) | Uri::Media(_) => {}
            Uri::Registered(_) | Uri::Mqtt(_) | Uri::Ros(_) | Uri::Zenoh(_) | Uri::App | Uri::Vacant => {}
        }
        Ok(())
    }

    /// Takes `place` for one output.
    pub(in crate::io) fn claim(&mut self, place: &Place) -> Result<Destination, Error> {
        let claimed = if let Place::File(path) = place { Place::File(resolved(path)) } else { Place::Standard };
        let own = identity(&claimed, || Handle::from_file(super::standard_output()?));
        // A picture written into a folder that is being read would replace a frame, or be one in the next run.
        let folder = is_picture(claimed.path()).then(|| Handle::from_path(parent(claimed.path())).ok()).flatten();
        let is_hit = |input: &&Place| {
            identity(input, Handle::stdin).is_some_and(|input| [&own, &folder].contains(&&Some(input)))
        };
        if let Some(input) = self.inputs.iter().find(is_hit) {
            return Err(overwrites(place, input));
        } else if self.outputs.contains(&claimed) {
            return Err(Error::new(format!("two sinks write {place}"), "give each its own `uri`"));
        }
        self.outputs.push(claimed);
        Destination::new(place, self.is_capture)
    }

    /// Takes the files of `folder` whose names `is_ours` accepts.
    pub(in crate::io) fn claim_each(
        &mut self,
        folder: &Path,
        pattern: &Path,
        is_ours: impl Fn(&str) -> bool,
    ) -> Result<Destination, Error> {
        let folder = resolved(folder);
        let place = Place::File(pattern.into());
        let is_hit = |input: &&Place| {
            let path = resolved(input.path());
            parent(&path) == folder && path.file_name().and_then(|name| name.to_str()).is_some_and(&is_ours)
        };
        self.inputs.iter().find(is_hit).map_or(Ok(()), |input| Err(overwrites(&place, input)))?;
        self.claim(&place)
    }
}
