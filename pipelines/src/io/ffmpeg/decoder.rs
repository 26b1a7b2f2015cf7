//! A video's frames, from FFmpeg's standard output, each with what its log says of it.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{ChildStdin, Command, Stdio};
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};
use planeflow::Stamp;

use super::process::{self, Ffmpeg, POLL};
use super::showinfo::{Event, Log, PIXEL_FORMATS, Stream};
use crate::Error;
use crate::io::address::Address;
use crate::io::video::{Coding, Unpacker};
use crate::io::{Declared, Description, Media};

pub(in crate::io) enum Input<'a> {
    File(&'a Path),
    #[cfg_attr(feature = "gstreamer", expect(dead_code, reason = "GStreamer reads it"))]
    Rtsp(&'a Address),
    /// A bare stream of this codec, from the bag at this path, which the caller writes.
    Packets(&'static str, &'a Path),
}

pub(in crate::io) struct Decoded {
    pub(in crate::io) planes: Vec<u8>,
    pub(in crate::io) time: Option<Duration>,
    /// When FFmpeg gave it, on the monotonic clock.
    #[cfg_attr(feature = "gstreamer", expect(dead_code, reason = "only RTSP needs it"))]
    pub(in crate::io) arrival: Duration,
    pub(super) coding: Coding,
    stream: Stream,
}

enum Message {
    Frame(Decoded),
    Other(Event),
}

pub(in crate::io) struct Decoder {
    messages: Receiver<Message>,
    pub(super) ffmpeg: Ffmpeg,
    first: Option<Coding>,
    frames: u64,
    is_cut: bool,
    has_warned: bool,
}

/// A script for the `concat` demuxer. It takes the address on a pipe, where `ps` does not show its password.
fn script(address: &Address, is_recent: bool) -> String {
    let (scheme, rest) = address.reveal().split_once(':').unwrap_or_default();
    let scheme = if scheme.eq_ignore_ascii_case("rtsps") { "rtsps" } else { "rtsp" };
    let rest = rest.replace(['\n', '\r'], "").replace('\'', r"'\''");
    // UDP loses packets, and so parts of pictures. An older script cannot ask for TCP.
    let options = if is_recent { "option rtsp_transport tcp\noption allowed_media_types video\n" } else { "" };
    format!("ffconcat version 1.0\nfile '{scheme}:{rest}'\n{options}")
}

fn add_input(command: &mut Command, input: &Input) {
    match input {
        Input::File(path) => {
            // A playlist that is named as a video must not reach the network.
            command.args(["-protocol_whitelist", "file", "-fflags", "+discardcorrupt", "-copyts", "-i"]);
            command.arg([OsString::from("file:"), path.into()].join("".as_ref()));
        }
        Input::Rtsp(_) => {
            command.args([
                "-protocol_whitelist",
                "pipe,rtsp,rtsps,rtp,srtp,tcp,udp,tls,crypto",
                "-f",
                "concat",
                "-safe",
                "0",
            ]);
            // GStreamer's servers put headers between a key frame's slices, which would make two broken frames of it.
            command.args(["-flags2", "+chunks"]);
            // Threads that each take a frame would delay them all.
            command.args(["-thread_type", "slice", "-probesize", "32", "-i", "pipe:0"]).stdin(Stdio::piped());
        }
        Input::Packets(codec, _) => {
            command.args(["-f", codec, "-i", "pipe:0"]).stdin(Stdio::piped());
        }
    }
}

/// Ends when the log does, or a frame is cut short, or nobody listens.
fn pass_on(events: &Receiver<Event>, mut output: impl Read, messages: &Sender<Message>) -> Option<()> {
    for event in events {
        let message = match event {
            Event::Frame { coding, time, stream } => {
                let mut planes = Vec::new();
                // A size past the limits is refused by whoever gets the frame.
                if coding.size.checked().is_ok() {
                    planes.reserve_exact(coding.frame_bytes());
                    let read = output.by_ref().take(coding.frame_bytes() as u64).read_to_end(&mut planes);
                    read.ok().filter(|&bytes| bytes == coding.frame_bytes())?;
                }
                Message::Frame(Decoded { planes, time, arrival: Stamp::monotonic_now(), coding, stream })
            }
            other => Message::Other(other),
        };
        messages.send(message).ok()?;
    }
    Some(())
}

impl Decoder {
    pub(in crate::io) fn start(input: Input) -> Result<Self, Error> {
        let media = match input {
            Input::File(path) | Input::Packets(_, path) => Media::File(path.into()),
            Input::Rtsp(address) => Media::Rtsp(address.clone()),
        };
        let mut command = process::command("info");
        add_input(&mut command, &input);
        let formats = PIXEL_FORMATS.map(|(name, ..)| name).join("|");
        command.args(["-map", "0:V:0", "-vf", &format!("format=pix_fmts={formats},showinfo=checksum=0")]);
        command.args(process::every_frame(&media)?).args(["-flush_packets", "1", "-f", "rawvideo", "pipe:1"]);

        let (heard, events) = unbounded();
        let mut log = Log::default();
        let hear = move |line: &str| log.hear(line).into_iter().for_each(|event| drop(heard.send(event)));
        let mut ffmpeg = Ffmpeg::spawn(command, Some(Stdio::piped()), &media, hear)?;
        if let Input::Rtsp(address) = input {
            let script = script(address, process::is_recent(&media)?);
            // If it has died, the first frame says so.
            let _ = ffmpeg.child.stdin.take().map(|mut pipe| pipe.write_all(script.as_bytes()));
        }
        let (sender, messages) = bounded(2);
        let output = ffmpeg.child.stdout.take();
        let read = move || output.and_then(|output| pass_on(&events, output, &sender));
        std::thread::Builder::new().name("decoder".into()).spawn(read).map_err(Error::no_thread)?;
        Ok(Self { messages, ffmpeg, first: None, frames: 0, is_cut: false, has_warned: false })
    }

    /// Where the packets go. The stream ends when it is dropped.
    pub(in crate::io) fn take_pipe(&mut self) -> Option<ChildStdin> {
        self.ffmpeg.child.stdin.take()
    }

    fn warn_once(&mut self, what: &str) {
        if !std::mem::replace(&mut self.has_warned, true) {
            log::warn!("{} {what}", self.ffmpeg.media);
        }
    }

    fn take(&mut self, message: Message) -> Result<Option<Decoded>, Error> {
        let Self { frames, ffmpeg: Ffmpeg { media, .. }, .. } = self;
        match message {
            Message::Frame(frame) if *self.first.get_or_insert(frame.coding) != frame.coding => {
                let message = format!("{media} changes its size or format after {frames} frame(s)");
                return Err(Error::new(message, "give it one, as `ffmpeg -i FILE out.mp4` does"));
            }
            Message::Frame(frame) => {
                self.frames += 1;
                return Ok(Some(frame));
            }
            Message::Other(Event::Damaged(_)) if matches!(media, Media::Rtsp(_)) => {
                self.warn_once("has damaged pictures; check the network, or use FFmpeg 5.1 or later, which takes TCP");
            }
            Message::Other(Event::Damaged(how)) => {
                let help = "copy it again, or let `ffmpeg -i FILE mended.mp4` paint over the damage";
                return Err(Error::new(format!("{media} is damaged after about {frames} frame(s): {how}"), help));
            }
            Message::Other(Event::Skipped) if matches!(media, Media::File(_)) => {
                self.warn_once("starts before its first key frame, with frames that cannot be decoded");
            }
            Message::Other(event) => self.is_cut |= matches!(event, Event::Cut),
        }
        Ok(None)
    }

    /// `None` if nothing came within `timeout`, and `Some(None)` at the end.
    #[cfg(not(feature = "gstreamer"))]
    pub(in crate::io) fn poll(&mut self, timeout: Duration) -> Result<Option<Option<Decoded>>, Error> {
        match self.messages.recv_timeout(timeout) {
            Ok(message) => Ok(self.take(message)?.map(Some)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => self.end().map(|()| Some(None)),
        }
    }

    /// `None` at the end.
    pub(in crate::io) fn next(&mut self) -> Result<Option<Decoded>, Error> {
        loop {
            let received = || {
                Some(self.messages.recv_timeout(POLL))
                    .filter(|got| !got.as_ref().is_err_and(RecvTimeoutError::is_timeout))
            };
            let Ok(message) = self.ffmpeg.wait_for(received)? else { return self.end().map(|()| None) };
            if let Some(frame) = self.take(message)? {
                return Ok(Some(frame));
            }
        }
    }

    fn end(&self) -> Result<(), Error> {
        self.ffmpeg.finish()?;
        let Self { frames, ffmpeg: Ffmpeg { media, .. }, .. } = self;
        if *frames == 0 {
            return Err(self.ffmpeg.failure("gave no frame"));
        } else if self.is_cut && matches!(media, Media::File(_)) {
            let message = format!("{media} was cut short or lacks packets, and gave {frames} whole frame(s)");
            return Err(Error::new(message, "copy it again").after_good_frames());
        }
        Ok(())
    }
}

impl Decoded {
    /// For the stream that it is a frame of, and what that gives.
    pub(in crate::io) fn unpacker(
        &self,
        declared: &Declared,
        origin: &dyn std::fmt::Debug,
    ) -> Result<(Unpacker, Description), Error> {
        let Stream { rate, color, range, tags } = self.stream;
        let unpacker = Unpacker::new(self.coding, (color, range, tags), declared, origin)?;
        let mut picture = unpacker.picture().clone();
        picture.rate = rate.unwrap_or(picture.rate);
        Ok((unpacker, picture))
    }
}
