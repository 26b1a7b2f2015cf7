//! What a `uri` names.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::Error;

/// Files that would otherwise be taken for headerless frames, and give noise.
const NOT_READ: [&str; 6] = ["gif", "webp", "heic", "avif", "dng", "exr"];
const VIDEOS: [&str; 11] = ["mp4", "mov", "mkv", "avi", "webm", "ts", "h264", "264", "h265", "hevc", "mjpeg"];
const BY_FFMPEG: &str = "read it with `ffmpeg -i FILE -f yuv4mpegpipe -pix_fmt yuv420p - | planeflow run ... --input -`, or \
    write it with `planeflow run ... --output y4m:- | ffmpeg -i - FILE`";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Container {
    Raw,
    Y4m,
    Npy,
    JsonLines,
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
    /// A recording or a bag, and perhaps a topic of it.
    Mcap(PathBuf, Option<String>),
    V4l2(PathBuf),
    Gstreamer(Media),
}

/// What GStreamer reads or writes for us.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Media {
    Description(String),
    Rtsp(String),
    File(PathBuf),
}

impl Media {
    #[cfg(not(feature = "gstreamer"))]
    pub(super) fn unsupported(&self) -> Error {
        let other = if let Self::File(_) = self { format!("; or {BY_FFMPEG}") } else { String::new() };
        Error::new(
            format!("{self} needs GStreamer, and this build of planeflow has none"),
            format!("install libgstreamer-plugins-base1.0-dev, and build with `--features gstreamer`{other}"),
        )
    }
}

impl fmt::Display for Media {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Description(text) => write!(f, "{:?}", format!("gst:{text}")),
            // A password has no place in a log.
            Self::Rtsp(address) => match address.split_once("://").zip(address.rsplit_once('@')) {
                Some(((scheme, _), (_, host))) => write!(f, "{:?}", format!("{scheme}://{host}")),
                None => write!(f, "{address:?}"),
            },
            Self::File(path) => write!(f, "{path:?}"),
        }
    }
}

pub(super) fn is_picture(path: &Path) -> bool {
    image::ImageFormat::from_path(path).is_ok_and(|format| format.reading_enabled())
}

/// The one file of a ROS 2 bag's folder.
fn bag_in(folder: &Path) -> Result<PathBuf, Error> {
    let entries = folder.read_dir().map_err(|error| Error::io("read", folder, &error))?.flatten();
    let files: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(|path| is_mcap(path)).collect();
    <[PathBuf; 1]>::try_from(files).map(|[file]| file).map_err(|files| {
        let message = format!("the bag {folder:?} has {} MCAP files", files.len());
        Error::new(message, "name one of them, or make them one with `ros2 bag convert`")
    })
}

/// `FILE.mcap` or a bag's folder, with or without `#TOPIC`.
fn mcap(text: &str, folder: &Path) -> Option<Result<Uri, Error>> {
    let with_topic = text.rsplit_once('#').map(|(path, topic)| (path, Some(topic.to_owned())));
    with_topic.into_iter().chain([(text, None)]).find_map(|(path, topic)| {
        let path = folder.join(path);
        let is_bag = path.join("metadata.yaml").is_file()
            && path.read_dir().is_ok_and(|entries| entries.flatten().any(|entry| is_mcap(&entry.path())));
        let file = if is_bag { bag_in(&path) } else { Ok(Some(path).filter(|path| is_mcap(path))?) };
        Some(file.map(|file| Uri::Mcap(file, topic)).map_err(|error| error.at_key("uri")))
    })
}

fn is_mcap(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("mcap"))
}

impl Uri {
    /// Reads `text`, in which paths are relative to `folder`.
    pub(crate) fn parse(text: &str, folder: &Path) -> Result<Self, Error> {
        let place = |path: &str| if path == "-" { Place::Standard } else { Place::File(folder.join(path)) };
        let (path, refuse) =
            (folder.join(text), |message: String, help: &str| Err(Error::new(message, help).at_key("uri")));
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let has_scheme =
            text.split_once(':').is_some_and(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphanumeric()));
        if let Some(bag) = mcap(text, folder).filter(|_| !has_scheme || path.exists()) {
            return bag;
        }
        Ok(match text.split_once(':') {
            _ if ["", "raw:", "y4m:", "npy:", "jsonl:", "v4l2:", "gst:"].contains(&text) => {
                return refuse(format!("{text:?} names no file"), "give a path, `-`, `pattern:` or `null:`");
            }
            Some(("pattern", "")) => Self::Pattern,
            Some(("null", "")) => Self::Null,
            Some(("v4l2", device)) => Self::V4l2(folder.join(device)),
            Some(("gst", description)) => Self::Gstreamer(Media::Description(description.into())),
            Some(("rtsp" | "rtsps" | "rtspt", _)) => Self::Gstreamer(Media::Rtsp(text.into())),
            Some(("raw", path)) => Self::Stream(Container::Raw, place(path)),
            Some(("y4m", path)) => Self::Stream(Container::Y4m, place(path)),
            Some(("npy", path)) => Self::Stream(Container::Npy, place(path)),
            Some(("jsonl", path)) => Self::Stream(Container::JsonLines, place(path)),
            Some((scheme, _))
                if scheme.len() > 1 && scheme.chars().all(|c| c.is_ascii_alphanumeric()) && !path.exists() =>
            {
                let help = "use `pattern:`, `null:`, `raw:PATH`, `y4m:PATH`, `npy:PATH`, `jsonl:PATH`, `v4l2:DEVICE`, \
                     `rtsp://` or `gst:`, or start a file's name with `./`";
                return refuse(format!("{text:?} is no kind of URI that planeflow knows"), help);
            }
            _ if text == "-" => Self::Stream(Container::Raw, Place::Standard),
            _ if text.ends_with('/') || path.is_dir() || is_picture(&path) => Self::Pictures(path),
            _ if extension == "npz" => {
                return refuse(".npz files are not supported".into(), "use .npy, as `numpy.save` writes it");
            }
            _ if text.starts_with("/dev/video") => Self::V4l2(path),
            _ if VIDEOS.contains(&&*extension) => Self::Gstreamer(Media::File(path)),
            _ if NOT_READ.contains(&&*extension) => {
                return refuse(format!(".{extension} files are not supported"), BY_FFMPEG);
            }
            _ if extension == "y4m" => Self::Stream(Container::Y4m, place(text)),
            _ if extension == "npy" => Self::Stream(Container::Npy, place(text)),
            _ if extension == "jsonl" => Self::Stream(Container::JsonLines, place(text)),
            _ => Self::Stream(Container::Raw, place(text)),
        })
    }

    /// Whether it is a file that is there, and says what its frames are.
    pub(crate) fn has_header(&self) -> bool {
        match self {
            Self::Stream(Container::Y4m | Container::Npy, Place::File(path)) | Self::Mcap(path, _) => path.is_file(),
            Self::Pictures(path) | Self::V4l2(path) | Self::Gstreamer(Media::File(path)) => path.exists(),
            _ => false,
        }
    }

    /// As far as can be told without opening it.
    pub(crate) fn is_live(&self) -> bool {
        matches!(self, Self::V4l2(_) | Self::Gstreamer(Media::Rtsp(_)))
    }

    /// Whether it may be one. A GStreamer description tells only once it is opened.
    pub(crate) fn is_camera(&self) -> bool {
        self.is_live() || matches!(self, Self::Gstreamer(Media::Description(_)))
    }

    pub(crate) fn npy_file(&self) -> Option<&Path> {
        if let Self::Stream(Container::Npy, Place::File(path)) = self { Some(path) } else { None }
    }
}

impl fmt::Display for Uri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pattern => f.write_str("pattern:"),
            Self::Null => f.write_str("null:"),
            Self::Stream(_, place) => place.fmt(f),
            Self::Pictures(path) | Self::V4l2(path) | Self::Mcap(path, _) => write!(f, "{path:?}"),
            Self::Gstreamer(media) => media.fmt(f),
        }
    }
}
