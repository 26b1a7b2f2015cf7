//! What a `uri` names.

use std::fmt;
use std::path::{Path, PathBuf};

use super::address::Address;
use super::bag;
use super::cloud::is_cloud;
use crate::Error;
use crate::endpoint::is_registered;

/// Pictures that no decoder here reads.
const OTHER_PICTURES: [&str; 18] = [
    "arw", "avif", "cr2", "cr3", "exr", "hdr", "heic", "heif", "ico", "j2k", "jp2", "jxl", "mpo", "nef", "pfm", "qoi",
    "tga", "webp",
];
const ARCHIVES: [&str; 6] = ["7z", "gz", "tar", "xz", "zip", "zst"];
const VIDEOS: [&str; 26] = [
    "264", "265", "3gp", "apng", "asf", "avi", "flv", "gif", "h264", "h265", "hevc", "ivf", "m2ts", "m4v", "mjpeg",
    "mjpg", "mkv", "mov", "mp4", "mpeg", "mpg", "mts", "ogv", "ts", "webm", "wmv",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Container {
    /// Headerless, as `raw:` says.
    Raw,
    /// Headerless, for want of an extension that says otherwise.
    Unnamed,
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
    /// It needs this variable, which is not set. A plan or a simulation can do without.
    Unset(String),
    /// Frames one after another.
    Stream(Container, Place),
    /// A picture, a folder of them, or numbered ones.
    Pictures(PathBuf),
    /// A recording or a bag, and perhaps a topic of it.
    Bag(PathBuf, Option<String>),
    V4l2(PathBuf),
    Media(Media),
    /// A topic of a broker.
    Mqtt(Address),
    /// A topic of ROS 2.
    Ros(String),
    /// A key of Zenoh.
    Zenoh(String),
    /// Of a scheme that the program has registered.
    Registered(Address),
    /// The program pushes or pulls its frames.
    App,
    /// A place for a camera that the program may add.
    Vacant,
}

/// What GStreamer or FFmpeg reads or writes for us.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Media {
    Description(Address),
    Rtsp(Address),
    File(PathBuf),
}

impl Media {
    /// Their message about it, fit to be shown.
    pub(super) fn scrub(&self, message: &str) -> String {
        match self {
            Self::Description(address) | Self::Rtsp(address) => address.scrub(message),
            Self::File(_) => message.into(),
        }
    }
}

impl fmt::Display for Media {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Description(address) | Self::Rtsp(address) => address.fmt(f),
            Self::File(path) => write!(f, "{path:?}"),
        }
    }
}

/// In lower case, and empty if there is none.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(super) fn is_picture(path: &Path) -> bool {
    extension(path) == "dng" || image::ImageFormat::from_path(path).is_ok_and(|format| format.reading_enabled())
}

/// The error for a kind of picture that is not read, if `path` is one.
pub(super) fn other_picture(path: &Path) -> Option<Error> {
    let extension = extension(path);
    OTHER_PICTURES.contains(&&*extension).then(|| {
        let help = "use PNG or TIFF; ImageMagick's `convert`, or `ffmpeg -i FILE out.png`, makes one of the other";
        Error::new(format!("{path:?}: .{extension} pictures are not supported"), help)
    })
}

pub(super) fn unset(variable: &str) -> Error {
    let help = "set it, as in the service's .env file, or write `$${` for a plain `${`";
    Error::new(format!("the environment has no variable {variable}"), help)
}

/// A bag's file or folder, with or without `#TOPIC`.
fn bag_named(text: &str, folder: &Path) -> Option<Uri> {
    if let Some((path, topic)) = text.rsplit_once('#').map(|(path, topic)| (folder.join(path), topic))
        && (bag::is_part(&path) || bag::has_parts(&path))
    {
        return Some(Uri::Bag(path, Some(topic.into())));
    }
    let path = folder.join(text);
    let is_bag = bag::is_part(&path) || path.join(bag::INDEX).is_file() && bag::has_parts(&path);
    is_bag.then_some(Uri::Bag(path, None))
}

/// Refuses files that would otherwise be taken for headerless frames, and give noise.
fn by_extension(path: PathBuf) -> Result<Uri, Error> {
    let extension = extension(&path);
    let container = match &*extension {
        "y4m" => Container::Y4m,
        "npy" => Container::Npy,
        "jsonl" | "ndjson" => Container::JsonLines,
        "npz" | "mat" | "h5" | "hdf5" => {
            let message = format!(".{extension} files of several arrays are not supported");
            return Err(Error::new(message, "use .npy, as `numpy.save` writes it"));
        }
        _ if VIDEOS.contains(&&*extension) => return Ok(Uri::Media(Media::File(path))),
        _ if ARCHIVES.contains(&&*extension) => {
            return Err(Error::new(format!("{path:?} is compressed or an archive"), "unpack it first, or use a pipe"));
        }
        _ => other_picture(&path).map_or(Ok(Container::Unnamed), Err)?,
    };
    Ok(Uri::Stream(container, Place::File(path)))
}

impl Uri {
    /// Reads `written`, in which paths are relative to `folder`.
    pub(crate) fn parse(written: &str, folder: &Path) -> Result<Self, Error> {
        match Address::expand(written, |name| std::env::var(name).ok()) {
            Ok(address) => Self::of_address(address, folder).map_err(|error| error.at_key("uri")),
            Err(variable) => Ok(Self::Unset(variable)),
        }
    }

    /// As `parse`, but a folder with no pictures may be a bag that lacks its index, or a recording's files.
    pub(crate) fn parse_source(written: &str, folder: &Path) -> Result<Self, Error> {
        let has_pictures =
            |path: &Path| path.read_dir().into_iter().flatten().flatten().any(|entry| is_picture(&entry.path()));
        Ok(match Self::parse(written, folder)? {
            Self::Pictures(path) if bag::has_parts(&path) && !has_pictures(&path) => Self::Bag(path, None),
            Self::Stream(Container::Unnamed, Place::File(path)) if path.ends_with(bag::INDEX) => {
                Self::Bag(super::output::parent(&path).into(), None)
            }
            uri => uri,
        })
    }

    fn of_address(address: Address, folder: &Path) -> Result<Self, Error> {
        let text = address.reveal();
        let place = |path: &str| if path == "-" { Place::Standard } else { Place::File(folder.join(path)) };
        let path = folder.join(text);
        let scheme = text.split_once(':').filter(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphanumeric()));
        if let Some(bag) = bag_named(text, folder).filter(|_| scheme.is_none() || path.exists()) {
            return Ok(bag);
        }
        let is_rtsp = |scheme: &str| ["rtsp", "rtsps", "rtspt"].contains(&&*scheme.to_lowercase());
        Ok(match scheme {
            Some((scheme, _)) if is_registered(scheme) => Self::Registered(address),
            _ if ["", "raw:", "y4m:", "npy:", "jsonl:", "v4l2:", "gst:", "ros2:", "zenoh:"].contains(&text) => {
                return Err(Error::new(format!("{address} names no file"), "give a path, `-`, `pattern:` or `null:`"));
            }
            Some(("pattern", "")) => Self::Pattern,
            Some(("null", "")) => Self::Null,
            Some(("app", "")) => Self::App,
            Some(("none", "")) => Self::Vacant,
            Some(("ros2", topic)) => Self::Ros(topic.into()),
            Some(("zenoh", key)) => Self::Zenoh(key.into()),
            Some(("v4l2", device)) => Self::V4l2(folder.join(device)),
            Some(("gst", _)) => Self::Media(Media::Description(address)),
            Some((scheme, _)) if is_rtsp(scheme) => Self::Media(Media::Rtsp(address)),
            Some((scheme, _)) if ["mqtt", "mqtts"].contains(&&*scheme.to_lowercase()) => Self::Mqtt(address),
            Some(("raw", path)) => Self::Stream(Container::Raw, place(path)),
            Some(("y4m", path)) => Self::Stream(Container::Y4m, place(path)),
            Some(("npy", path)) => Self::Stream(Container::Npy, place(path)),
            Some(("jsonl", path)) => Self::Stream(Container::JsonLines, place(path)),
            Some((scheme, _)) if scheme.len() > 1 && !path.exists() => {
                let help = "use `pattern:`, `null:`, `raw:PATH`, `y4m:PATH`, `npy:PATH`, `jsonl:PATH`, `v4l2:DEVICE`, \
                     `rtsp://`, `mqtt://`, `ros2:TOPIC`, `zenoh:KEY` or `gst:`, or start a file's name with `./`";
                return Err(Error::new(format!("{address} is no kind of URI that planeflow knows"), help));
            }
            _ if text == "-" => Self::Stream(Container::Raw, Place::Standard),
            _ if text.ends_with('/') || path.is_dir() || is_picture(&path) || is_cloud(&path) => Self::Pictures(path),
            _ if text.starts_with("/dev/video") => Self::V4l2(path),
            _ => by_extension(path)?,
        })
    }

    /// Whether it is a file that is there, and says what its frames are.
    pub(crate) fn has_header(&self) -> bool {
        match self {
            Self::Stream(Container::Y4m | Container::Npy | Container::JsonLines, Place::File(path)) => path.is_file(),
            Self::Pictures(path) | Self::Bag(path, _) | Self::V4l2(path) | Self::Media(Media::File(path)) => {
                path.exists()
            }
            _ => false,
        }
    }

    /// Whether another process is at its other end, which may come and go.
    pub(crate) fn is_link(&self) -> bool {
        matches!(self, Self::Ros(_) | Self::Zenoh(_))
    }

    /// As far as can be told without opening it.
    pub(crate) fn is_live(&self) -> bool {
        self.is_link() || matches!(self, Self::V4l2(_) | Self::Media(Media::Rtsp(_)) | Self::Unset(_) | Self::Vacant)
    }

    /// Whether it may be one. A GStreamer description tells only once it is opened.
    pub(crate) fn is_camera(&self) -> bool {
        self.is_live() || matches!(self, Self::Media(Media::Description(_)) | Self::Registered(_) | Self::App)
    }

    /// Whether what it gives cannot be read again: a camera's frames, or a pipe's.
    pub(crate) fn is_fleeting(&self) -> bool {
        match self {
            Self::Stream(_, Place::Standard) => true,
            Self::Stream(_, Place::File(path)) | Self::Media(Media::File(path)) => path.exists() && !path.is_file(),
            _ => self.is_camera(),
        }
    }

    /// Whether an output with no frames is a file that opens.
    pub(crate) fn can_be_empty(&self) -> bool {
        matches!(self, Self::Stream(Container::Raw | Container::Unnamed | Container::Npy | Container::JsonLines, _))
    }

    /// Whether it is numbered videos, such as `clips/%06d.mp4`.
    pub(crate) fn is_clips(&self) -> bool {
        matches!(self, Self::Media(Media::File(path)) if super::numbered::is_numbered(path))
    }

    /// Whether it is `-`.
    pub(crate) fn is_standard(&self) -> bool {
        matches!(self, Self::Stream(_, Place::Standard))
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
            Self::App => f.write_str("app:"),
            Self::Vacant => f.write_str("none:"),
            Self::Registered(address) | Self::Mqtt(address) => address.fmt(f),
            Self::Ros(topic) => write!(f, "ros2:{}", topic.escape_debug()),
            Self::Zenoh(key) => write!(f, "zenoh:{}", key.escape_debug()),
            Self::Unset(variable) => write!(f, "${{{variable}}}"),
            Self::Stream(_, place) => place.fmt(f),
            Self::Pictures(path) | Self::V4l2(path) | Self::Bag(path, _) => write!(f, "{path:?}"),
            Self::Media(media) => media.fmt(f),
        }
    }
}
