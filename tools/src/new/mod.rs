//! `planeflow new`. The files beside this one are links to the examples, which a packaged crate would otherwise lack.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use crate::Diagnostic;

#[derive(Args)]
pub(crate) struct Arguments {
    /// What the pipeline is to do
    job: Job,
    /// Where to write it and the files that it needs
    #[arg(default_value = ".")]
    folder: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Job {
    /// People or things that cross a line, counted and drawn on the video
    Count,
    /// An edge mask of any picture or video
    Edges,
    /// Pictures of any sizes as one batch for a network
    PhotosToTensor,
    /// Raw Bayer frames, developed and undistorted, as a detector's tensors
    RawToTensor,
    /// Raw Bayer frames as pictures, with automatic white balance and exposure
    Isp,
    /// The likeliest ImageNet classes, from an ONNX model
    Classify,
    /// Boxes around objects, from an ONNX model
    Detect,
    /// Depth in metres from two cameras
    Stereo,
    /// Corners, followed from frame to frame
    Tracks,
    /// AprilTags, with their poses
    Tags,
    /// Where each pixel moves from frame to frame
    Flow,
}

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_str!($name))),*] };
}

impl Job {
    /// Their names and texts. The pipeline is first.
    fn files(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Count => files!["count.toml", "export.py"],
            Self::Edges => files!["edges.toml"],
            Self::PhotosToTensor => files!["photos-to-tensor.toml"],
            Self::RawToTensor => files!["raw-to-tensor.toml", "lens.yaml"],
            Self::Isp => files!["isp.toml"],
            Self::Classify => files!["classify.toml", "export.py"],
            Self::Detect => files!["detect.toml", "export.py"],
            Self::Stereo => files!["stereo.toml", "rig.yaml"],
            Self::Tracks => files!["tracks.toml"],
            Self::Tags => files!["tags.toml", "lens.yaml"],
            Self::Flow => files!["flow.toml"],
        }
    }
}

fn write(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    std::fs::File::create_new(path)?.write_all(text.as_bytes())
}

pub(crate) fn run(Arguments { job, folder }: &Arguments) -> Result<String, Diagnostic> {
    let path_of = |name: &str| if folder == Path::new(".") { name.into() } else { folder.join(name) };
    let is_missing = |(path, text): &(PathBuf, &str)| std::fs::read(path).ok().is_none_or(|old| old != text.as_bytes());
    let missing: Vec<_> = job.files().iter().map(|&(name, text)| (path_of(name), text)).filter(is_missing).collect();
    if let Some((path, _)) = missing.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(Diagnostic::new(
            format!("{path:?} is there already, and differs"),
            "move it, or name another folder",
        ));
    }
    let mut report = String::new();
    for (path, text) in missing {
        write(&path, text)
            .map_err(|error| Diagnostic::new(format!("cannot write {path:?}: {error}"), "name another folder"))?;
        report += &format!("wrote {}\n", path.display());
    }
    if matches!(job, Job::Classify | Job::Detect) {
        report += &format!("fetch the model with: python3 {:?}\n", path_of("export.py"));
    }
    let pipeline = path_of(job.files()[0].0);
    let ends_by_itself = matches!(job, Job::Count | Job::RawToTensor | Job::Isp | Job::Stereo);
    let frames = if ends_by_itself { "" } else { " --frames 10" };
    Ok(format!(
        "{report}try it on a test scene with: planeflow run {pipeline:?}{frames}\nthen give your own frames with --input\n"
    ))
}
