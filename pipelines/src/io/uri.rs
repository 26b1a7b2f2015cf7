//! What a `uri` names.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::Error;

/// Files that would otherwise be taken for headerless frames, and give noise.
const NOT_READ: [&str; 17] = [
    "mp4", "mov", "mkv", "avi", "webm", "ts", "h264", "h265", "hevc", "mjpeg", "gif", "webp", "heic", "avif", "dng",
    "exr", "mcap",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Container {
    Raw,
    Y4m,
    Npy,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Place {
    /// Standard input or output.
    Standard,
    File(PathBuf),
}

impl Place {
    pub(super) fn path(&self) -> &Path {
        if let Self::File(path) = self { path } else { Path::new("-") }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.path())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Uri {
    Pattern,
    Null,
    /// Frames one after another.
    Stream(Container, Place),
    /// A picture, a folder of them, or numbered ones.
    Pictures(PathBuf),
}

pub(super) fn is_picture(path: &Path) -> bool {
    image::ImageFormat::from_path(path).is_ok_and(|format| format.reading_enabled())
}

impl Uri {
    /// Reads `text`, in which paths are relative to `folder`.
    pub(crate) fn parse(text: &str, folder: &Path) -> Result<Self, Error> {
        let place = |path: &str| if path == "-" { Place::Standard } else { Place::File(folder.join(path)) };
        let (path, refuse) =
            (folder.join(text), |message: String, help: &str| Err(Error::new(message, help).at_key("uri")));
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let by_ffmpeg = "read it with `ffmpeg -i FILE -f yuv4mpegpipe -pix_fmt yuv420p - | planeflow run ... --input -`, or \
             write it with `planeflow run ... --output y4m:- | ffmpeg -i - FILE`";
        Ok(match text.split_once(':') {
            _ if ["", "raw:", "y4m:", "npy:"].contains(&text) => {
                return refuse(format!("{text:?} names no file"), "give a path, `-`, `pattern:` or `null:`");
            }
            Some(("pattern", "")) => Self::Pattern,
            Some(("null", "")) => Self::Null,
            Some(("raw", path)) => Self::Stream(Container::Raw, place(path)),
            Some(("y4m", path)) => Self::Stream(Container::Y4m, place(path)),
            Some(("npy", path)) => Self::Stream(Container::Npy, place(path)),
            Some((scheme, _))
                if scheme.len() > 1 && scheme.chars().all(|c| c.is_ascii_alphanumeric()) && !path.exists() =>
            {
                let help =
                    "use `pattern:`, `null:`, `raw:PATH`, `y4m:PATH` or `npy:PATH`, or start a file's name with `./`";
                return refuse(format!("{text:?} is no kind of URI that planeflow knows"), help);
            }
            _ if text == "-" => Self::Stream(Container::Raw, Place::Standard),
            _ if text.ends_with('/') || path.is_dir() || is_picture(&path) => Self::Pictures(path),
            _ if extension == "npz" => {
                return refuse(".npz files are not supported".into(), "use .npy, as `numpy.save` writes it");
            }
            _ if NOT_READ.contains(&&*extension) => {
                return refuse(format!(".{extension} files are not supported"), by_ffmpeg);
            }
            _ if extension == "y4m" => Self::Stream(Container::Y4m, place(text)),
            _ if extension == "npy" => Self::Stream(Container::Npy, place(text)),
            _ => Self::Stream(Container::Raw, place(text)),
        })
    }

    /// Whether it is a file that is there, and says what its frames are.
    pub(crate) fn has_header(&self) -> bool {
        match self {
            Self::Stream(Container::Y4m | Container::Npy, Place::File(path)) => path.is_file(),
            Self::Pictures(path) => path.exists(),
            _ => false,
        }
    }
}

impl fmt::Display for Uri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pattern => f.write_str("pattern:"),
            Self::Null => f.write_str("null:"),
            Self::Stream(_, place) => place.fmt(f),
            Self::Pictures(path) => write!(f, "{path:?}"),
        }
    }
}
