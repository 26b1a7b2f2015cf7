//! An `ffmpeg` that is watched, and that does not outlive us.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use planeflow::error::ErrorKind::{Failed, Unavailable};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use crate::Error;
use crate::io::Media;

pub(super) const POLL: Duration = Duration::from_millis(20);
/// It hangs if it gives nothing for this long and is all but idle, or for twelve times as long whatever it does.
const PATIENCE: Duration = Duration::from_secs(10);
const MOST_TURNS: u32 = 12;
/// In hundredths of a second of processor time.
const IDLE_TICKS: u64 = 20;
const COMPLAINTS_KEPT: usize = 3;
const INSTALL: &str = "install FFmpeg 4.2 or later, as `sudo apt install ffmpeg` does, and have it on the PATH";

pub(super) struct Ffmpeg {
    pub(super) child: Child,
    pub(super) media: Media,
    /// Its latest errors.
    complaints: Arc<Mutex<VecDeque<String>>>,
    logger: JoinHandle<()>,
}

/// Its log has a level on every line, and no counts of repeats.
pub(super) fn command(level: &str) -> Command {
    let mut command = Command::new("ffmpeg");
    command.args(["-hide_banner", "-nostdin", "-nostats", "-loglevel", &format!("repeat+level+{level}")]);
    // A report would hold the address.
    command.env("AV_LOG_FORCE_NOCOLOR", "1").env_remove("AV_LOG_FORCE_COLOR").env_remove("FFREPORT");
    command.stdin(Stdio::null());
    command
}

/// What `ffmpeg -version` prints.
fn version_lines(media: &Media) -> Result<Vec<String>, Error> {
    let (sender, lines) = std::sync::mpsc::channel();
    let mut command = Command::new("ffmpeg");
    command.arg("-version").stdin(Stdio::null());
    Ffmpeg::spawn(command, None, media, move |line| drop(sender.send(line.to_owned())))?.finish()?;
    Ok(lines.try_iter().collect())
}

/// Which FFmpeg reads and writes video, as in "5.1.6".
#[doc(hidden)]
pub fn ffmpeg_version() -> Result<String, Error> {
    let lines = version_lines(&Media::File("video".into()))?;
    let version = lines.iter().find_map(|line| line.strip_prefix("ffmpeg version ")?.split(' ').next());
    Ok(version.unwrap_or("of an unknown version").into())
}

/// Whether it is 5.1 or later, which spells some options otherwise.
pub(super) fn is_recent(media: &Media) -> Result<bool, Error> {
    static IS_RECENT: OnceLock<bool> = OnceLock::new();
    if let Some(&is_recent) = IS_RECENT.get() {
        return Ok(is_recent);
    }
    // Builds name their releases as they like, but not their libraries'.
    let version = version_lines(media)?.iter().find_map(|line| {
        let mut numbers =
            line.strip_prefix("libavformat")?.split(['.', '/']).map(|number| number.trim().parse::<u32>());
        Some([numbers.next()?.ok()?, numbers.next()?.ok()?])
    });
    Ok(*IS_RECENT.get_or_init(|| version.is_none_or(|version| version >= [59, 27])))
}

/// The option that keeps FFmpeg from dropping and repeating frames to make their rate even.
pub(super) fn every_frame(media: &Media) -> Result<[&'static str; 2], Error> {
    Ok([if is_recent(media)? { "-fps_mode" } else { "-vsync" }, "passthrough"])
}

/// What a line of the log says, if it is an error.
fn complaint(line: &str) -> Option<&str> {
    let text = ["[error] ", "[fatal] ", "[panic] "].iter().find_map(|level| Some(line.split_once(level)?.1));
    // The loader's and a wrapper's messages have no level.
    text.or(Some(line).filter(|line| !line.starts_with(['[', ' ']))).map(str::trim).filter(|text| !text.is_empty())
}

impl Ffmpeg {
    /// `hear` is given each line of its log, and of its standard output unless that has an `output`.
    pub(super) fn spawn(
        mut command: Command,
        output: Option<Stdio>,
        media: &Media,
        mut hear: impl FnMut(&str) + Send + 'static,
    ) -> Result<Self, Error> {
        let failed = |error: io::Error| match error.kind() {
            ErrorKind::NotFound => {
                Error::new(format!("{media} needs ffmpeg, which was not found"), INSTALL).with_kind(Unavailable)
            }
            _ => Error::new(format!("cannot start ffmpeg for {media}: {error}"), INSTALL).with_kind(Unavailable),
        };
        let (log, logged) = io::pipe().map_err(failed)?;
        // An encoder takes SIGTERM as the word to finish its file. A decoder has nothing to save.
        let parting = if command.get_args().any(|argument| argument == "-y") { Signal::TERM } else { Signal::KILL };
        command.stdout(output.map_or_else(|| logged.try_clone().map(Stdio::from), Ok).map_err(failed)?).stderr(logged);
        // In a group of its own, Ctrl-C does not reach it before we are done with it.
        command.process_group(0);
        // SAFETY: it makes one system call, and allocates nothing.
        unsafe { command.pre_exec(move || Ok(rustix::process::set_parent_process_death_signal(Some(parting))?)) };

        let complaints = Arc::<Mutex<VecDeque<String>>>::default();
        let theirs = complaints.clone();
        let (sender, spawned) = std::sync::mpsc::channel();
        // That signal comes when the parent thread ends, so the parent is the one that lasts as long as the child.
        let listen = move || {
            drop(sender.send(command.spawn()));
            drop(command);
            for line in BufReader::new(log).split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line);
                hear(&line);
                let mut complaints = theirs.lock().unwrap_or_else(PoisonError::into_inner);
                complaints.extend(complaint(&line).map(|text| text.chars().take(300).collect()));
                if complaints.len() > COMPLAINTS_KEPT {
                    // The first is often the cause of the rest.
                    complaints.remove(1);
                }
            }
        };
        let logger = std::thread::Builder::new().name("ffmpeg".into()).spawn(listen).map_err(failed)?;
        let child = spawned.recv().map_err(|_| Error::panicked("starting ffmpeg"))?.map_err(failed)?;
        Ok(Self { child, media: media.clone(), complaints, logger })
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    fn processor_ticks(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap_or_default();
        let fields = status.rsplit(')').next().unwrap_or_default().split_whitespace();
        fields.skip(11).take(2).filter_map(|ticks| ticks.parse::<u64>().ok()).sum()
    }

    /// Repeats `attempt`, which waits for up to [`POLL`], until it gives a value or the child hangs.
    pub(super) fn wait_for<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Result<T, Error> {
        if let Some(value) = attempt() {
            return Ok(value);
        }
        for turn in 1..=MOST_TURNS {
            let ticks = self.processor_ticks();
            // Attempts are counted, and not time, which also passes while we are suspended.
            if let Some(value) = (0..PATIENCE.as_millis() / POLL.as_millis()).find_map(|_| attempt()) {
                return Ok(value);
            } else if self.processor_ticks() < ticks + IDLE_TICKS || turn == MOST_TURNS {
                return Err(self.failure(&format!("hangs: it has done nothing for {:?}", turn * PATIENCE)));
            }
        }
        Err(self.failure("hangs"))
    }

    pub(super) fn failure(&self, what: &str) -> Error {
        let complaints = self.complaints.lock().unwrap_or_else(PoisonError::into_inner);
        let said: String = complaints.iter().map(|line| format!(": {}", line.trim_end_matches('.'))).collect();
        let help = match &self.media {
            // The options of an encoder that it lacks are refused before the encoder is.
            _ if said.contains("ncoder") && said.contains("lib") || said.contains("Unrecognized option") => {
                "install an FFmpeg of 4.2 or later that has libx264 and libvpx, or write .y4m"
            }
            _ if said.contains("No space left") => "free some space, or write elsewhere",
            Media::Rtsp(_) => "check the address and the password, as with `ffplay`",
            _ => "check the file, and that `ffmpeg` alone works",
        };
        Error::new(format!("ffmpeg, on {}, {what}{}", self.media, self.media.scrub(&said)), help).with_kind(Failed)
    }

    /// Waits for it to end well.
    pub(super) fn finish(&self) -> Result<(), Error> {
        // It is reaped only when it is dropped, so that its number cannot be another's when its group is killed.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = self.wait_for(|| {
            (0..POLL.as_millis()).find_map(|_| {
                let status = rustix::process::waitid(WaitId::Pid(self.pid()), options).transpose();
                status.is_none().then(|| std::thread::sleep(Duration::from_millis(1)));
                status
            })
        })?;
        self.kill_group();
        for _ in (0..1000).take_while(|_| !self.logger.is_finished()) {
            std::thread::sleep(Duration::from_millis(1));
        }
        let status = status.map_err(|error| self.failure(&format!("was lost ({error})")))?;
        match (status.exit_status(), status.terminating_signal()) {
            (Some(0), _) => Ok(()),
            (Some(code), _) => Err(self.failure(&format!("failed with exit code {code}"))),
            (_, signal) => Err(self.failure(&format!("died of signal {}", signal.unwrap_or_default()))),
        }
    }

    /// With whatever a wrapper script has started.
    pub(super) fn kill_group(&self) {
        let _ = rustix::process::kill_process_group(self.pid(), Signal::KILL);
    }
}

impl Drop for Ffmpeg {
    fn drop(&mut self) {
        self.kill_group();
        let _ = self.child.wait();
    }
}
