//! The flags of a run's recording.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use planeflow_pipelines::RunOptions;

#[derive(Args)]
#[command(next_help_heading = "Recording")]
pub(crate) struct RecordArguments {
    /// Keeps the sources' frames, their stamps and parameter changes in this MCAP file, which --input replays
    #[arg(long, value_name = "FILE.mcap")]
    record: Option<PathBuf>,
    /// Compresses it without loss, which takes processor time
    #[arg(long, requires = "record")]
    record_compressed: bool,
    /// Starts a new file once this one has so many bytes, such as 2GB
    #[arg(long, value_name = "BYTES", requires = "record", value_parser = bytes)]
    record_rotate_bytes: Option<u64>,
    /// Starts a new file after so many seconds
    #[arg(long, value_name = "SECONDS", requires = "record", value_parser = seconds)]
    record_rotate_s: Option<Duration>,
    /// Deletes the oldest of the earlier files, beyond so many [default: keeps all]
    #[arg(long, value_name = "N", requires = "record")]
    record_keep_files: Option<u64>,
    /// Deletes the oldest of the earlier files, beyond so many bytes in all [default: keeps all]
    #[arg(long, value_name = "BYTES", requires = "record", value_parser = bytes)]
    record_keep_bytes: Option<u64>,
}

fn bytes(text: &str) -> Result<u64, parse_size::Error> {
    parse_size::parse_size(text)
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("give a number of seconds above 0")
}

impl RecordArguments {
    pub(crate) fn apply(&self, options: &mut RunOptions) {
        options.record = self.record.clone();
        options.record_compressed = self.record_compressed;
        options.record_rotation.bytes = self.record_rotate_bytes;
        options.record_rotation.time = self.record_rotate_s;
        options.record_rotation.keep_files = self.record_keep_files;
        options.record_rotation.keep_bytes = self.record_keep_bytes;
    }
}
