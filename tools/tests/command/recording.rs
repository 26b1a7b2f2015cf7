//! `planeflow run --record`, and recordings as sources.

use std::fs::{File, read, write};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStderr, Stdio};
use std::thread::JoinHandle;

use planeflow::surface::Format;
use tempfile::TempDir;

use crate::{MASKS, assert_says, folder_with, in_checkout, planeflow, process, stderr};

const CAMERA: &str = "[[source]]\nuri = 'pattern:'\nformat = 'gray8'\nsize = [64, 48]\nfps = 2000\n";
const FRAME_BYTES: usize = 64 * 48;
const THRESHOLD: &str = "[[stage]]\nop = 'threshold'\nabove = 100\n";
const SINK: &str = "[[sink]]\nuri = '-'\n";
const COPY: &str = "[[source]]\nuri = 'r.mcap'\n[[sink]]\nuri = '-'\n";

/// Two cameras, paired in order, and their difference.
fn pair() -> String {
    let (left, right) = (format!("{CAMERA}name = 'left'\n"), CAMERA.replace("2000", "1500") + "name = 'right'\n");
    left + &right + "[[stage]]\nop = 'absdiff'\ninputs = ['left', 'right']\n"
}

/// What a run wrote to standard output, and what it said.
#[track_caller]
fn run(folder: &TempDir, arguments: &str) -> (Vec<u8>, String) {
    let assert = planeflow(folder, &format!("run {arguments}")).assert().success();
    (assert.get_output().stdout.clone(), stderr(&assert).into())
}

#[track_caller]
fn refusal(folder: &TempDir, arguments: &str) -> String {
    let assert = planeflow(folder, &format!("run {arguments}")).assert().code(1);
    stderr(&assert).split_whitespace().filter(|word| *word != "│").collect::<Vec<_>>().join(" ")
}

fn put(folder: &TempDir, name: &str, bytes: impl AsRef<[u8]>) {
    write(folder.path().join(name), bytes).unwrap();
}

fn read_aside(mut pipe: impl Read + Send + 'static) -> JoinHandle<Vec<u8>> {
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe.read_to_end(&mut bytes).map(|_| bytes).unwrap()
    })
}

/// A live run that records to `r.mcap`.
struct Live {
    child: Child,
    said: BufReader<ChildStderr>,
    metrics: String,
    output: Vec<u8>,
}

impl Live {
    fn start(folder: &TempDir) -> Self {
        let mut command = process(folder, "run pipeline.toml --record r.mcap --metrics 127.0.0.1:0");
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut said, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        said.read_line(&mut line).unwrap();
        Self { child, said, metrics: line.split('/').nth(2).unwrap().into(), output: Vec::new() }
    }

    fn take(&mut self, frames: usize) {
        let (pipe, bytes) = (self.child.stdout.as_mut().unwrap(), frames * FRAME_BYTES);
        assert_eq!(pipe.take(bytes as u64).read_to_end(&mut self.output).unwrap(), bytes);
    }

    /// Takes no output until the queues have overflowed.
    fn await_drops(&self) {
        let dropped = || -> u64 {
            let mut connection = std::net::TcpStream::connect(&self.metrics).unwrap();
            write!(connection, "GET /metrics HTTP/1.0\r\n\r\n").unwrap();
            let text = std::io::read_to_string(connection).unwrap();
            let lines = text.lines().filter(|line| line.starts_with("planeflow_frames_dropped_total"));
            lines.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
        };
        let before = dropped();
        while dropped() < before + 50 {}
    }

    fn signal(&self, signal: i32) {
        // SAFETY: the process is our child, and has not been waited for.
        assert_eq!(unsafe { libc::kill(self.child.id() as i32, signal) }, 0);
    }

    fn await_line(&mut self, part: &str) {
        (&mut self.said).lines().map(Result::unwrap).find(|line| line.contains(part)).unwrap();
    }

    /// All its output, and the rest of what it says.
    fn end(mut self, signal: i32) -> (Vec<u8>, String) {
        self.signal(signal);
        self.child.stdout.iter_mut().for_each(|pipe| _ = pipe.read_to_end(&mut self.output).unwrap());
        let said = std::io::read_to_string(&mut self.said).unwrap();
        assert_eq!(self.child.wait().unwrap().success(), signal != libc::SIGKILL, "{said}");
        (std::mem::take(&mut self.output), said)
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        // A test that fails must not leave a run going for ever.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn every_format_comes_back_with_no_key_to_say_what_it_is() {
    let (folder, noise) = (folder_with(""), (0..4000u32).map(|at| (at * at / 7 % 59) as u8).collect::<Vec<_>>());
    put(&folder, "in.raw", noise);
    put(&folder, "copy.toml", COPY);
    for format in Format::all() {
        let source = format!("[[source]]\nuri = 'in.raw'\nformat = '{format}'\nsize = [7, 5]\nframes = 3\n");
        put(&folder, "pipeline.toml", source + SINK);
        let (frames, replayed) = (run(&folder, "pipeline.toml --record r.mcap").0, run(&folder, "copy.toml"));
        assert_eq!(replayed.0, frames, "{format}");
        assert_says(&replayed.1, &[&format!("3 frame(s) of {format} 7x5")]);
    }
}

#[test]
fn layouts_colours_shifts_and_cameras_come_back() {
    const LENS: &str = "image_width: 32\nimage_height: 24\nK: [30, 0, 15.5, 0, 31, 11.5, 0, 0, 1]\n\
        distortion_model: equidistant\nD: [0.1, 0.01, 0, 0]\nP: [28, 0, 16, 0, 0, 28, 12, 0, 0, 0, 1, 0]\n\
        R: [0.9998, -0.02, 0, 0.02, 0.9998, 0, 0, 0, 1]\n";
    let to_rgb = "[[stage]]\nop = 'convert'\nformat = 'rgb8'\n";
    let cases = [
        ("format = 'nv12'\npitch = 40\noffsets = [600, 0]\ncolor = 'bt709'\nrange = 'full'", to_rgb),
        ("format = 'i420'\nlayout = 'block-linear'\nblock_height = 2\ncolor = 'bt2020'", to_rgb),
        ("format = 'bayer-gbrg10'\nshift = 6", "[[stage]]\nop = 'demosaic'\n"),
        ("format = 'rgb8'\ncalibration = 'lens.yaml'\ncalibration_fit = 'scale'", "[[stage]]\nop = 'undistort'\n"),
    ];
    for (keys, stage) in cases {
        let folder = folder_with(&format!("[[source]]\nuri = 'pattern:'\nsize = [16, 12]\n{keys}\n{stage}{SINK}"));
        put(&folder, "lens.yaml", LENS);
        put(&folder, "bare.toml", format!("[[source]]\nuri = 'r.mcap'\n{stage}{SINK}"));
        let frames = run(&folder, "pipeline.toml --frames 3 --record r.mcap").0;
        assert_eq!(run(&folder, "pipeline.toml --input r.mcap").0, frames, "{keys}");
        assert_eq!(run(&folder, "bare.toml").0, frames, "{keys}");
        let plan = |file| planeflow(&folder, &format!("plan {file}")).assert().success().get_output().stdout.clone();
        assert_eq!(String::from_utf8(plan("bare.toml")), String::from_utf8(plan("pipeline.toml")));
    }
}

#[test]
fn pictures_that_change_size_are_replayed() {
    let folder = folder_with(&format!("[[source]]\nuri = 'in/'\n[[stage]]\nop = 'resize'\nsize = [2, 2]\n{SINK}"));
    std::fs::create_dir(folder.path().join("in")).unwrap();
    for (name, picture) in [("1", "P5 2 1 255 ab"), ("2", "P5 1 3 255 cde"), ("3", "P5 2 1 255 fg")] {
        put(&folder, &format!("in/{name}.pgm"), picture);
    }
    let frames = run(&folder, "pipeline.toml --record r.mcap").0;
    assert_eq!((frames.len(), run(&folder, "pipeline.toml --input r.mcap").0), (12, frames));
}

#[test]
fn a_live_run_with_state_that_drops_frames_and_changes_parameters_is_replayed_exactly() {
    let by_time = pair().replace("name = 'left'", "name = 'left'\nsync_tolerance_ms = 0.1");
    let (one, two) = ("--input r.mcap", "--input left=r.mcap --input right=r.mcap");
    let cases = [
        (CAMERA.to_owned(), one),
        (format!("{CAMERA}queue = 'drop-newest'\nqueue_depth = 3\n"), one),
        (pair(), two),
        (by_time, two),
    ];
    for (sources, inputs) in cases {
        let state = "[[stage]]\nop = 'temporal-denoise'\nmotion = 1\n";
        let text = |above: u32| format!("{sources}{state}{}{SINK}", THRESHOLD.replace("100", &above.to_string()));
        let folder = folder_with(&text(100));
        let mut live = Live::start(&folder);
        for above in [20, 60] {
            // More than the pipe and the queues hold, so that each set of parameters has frames.
            live.take(100);
            live.await_drops();
            put(&folder, "pipeline.toml", text(above));
            live.signal(libc::SIGHUP);
            live.await_line("new parameters");
        }
        live.take(100);
        let (frames, said) = live.end(libc::SIGTERM);
        assert_says(&said, &["dropped", "and skipped 0"]);
        let (replayed, said) = run(&folder, &format!("pipeline.toml {inputs} --record again.mcap"));
        assert!(replayed == frames, "{sources}\n{said}");
        assert!(run(&folder, &format!("pipeline.toml {}", inputs.replace("r.mcap", "again.mcap"))).0 == frames);

        put(&folder, "pipeline.toml", text(255).replace("fps", "replay_changes = false\nfps"));
        assert!(run(&folder, &format!("pipeline.toml {inputs}")).0 == vec![0; frames.len()]);
    }
}

/// Records two cameras of different rates, each with a threshold that changes once, and replays them.
fn replay_apart(keys: &str, sinks: &str) -> (TempDir, Vec<u8>, (Vec<u8>, String)) {
    let part =
        |name, fps| format!("{}name = '{name}'\n{keys}{THRESHOLD}name = '{name}-mask'\n", CAMERA.replace("2000", fps));
    let text = part("fast", "2000") + &part("slow", "500") + sinks;
    let folder = folder_with(&text);
    let mut live = Live::start(&folder);
    live.take(200);
    put(&folder, "pipeline.toml", text.replace("above = 100", "above = 30"));
    live.signal(libc::SIGHUP);
    live.await_line("new parameters");
    live.take(200);
    let frames = live.end(libc::SIGTERM).0;
    std::fs::rename(folder.path().join("slow.raw"), folder.path().join("live.raw")).unwrap();
    let replayed = run(&folder, "pipeline.toml --input fast=r.mcap --input slow=r.mcap");
    (folder, frames, replayed)
}

#[test]
fn cameras_that_never_meet_each_change_at_their_own_frame() {
    let (folder, fast, (replayed, _)) =
        replay_apart("", &format!("{SINK}input = 'fast-mask'\n[[sink]]\nuri = 'slow.raw'\ninput = 'slow-mask'\n"));
    let slow = |name| read(folder.path().join(name)).unwrap();
    assert!(replayed == fast && slow("slow.raw") == slow("live.raw"));
}

#[test]
fn a_batch_does_not_hold_a_change_for_ever() {
    let batch = "[[sink]]\nuri = 'slow.raw'\ninputs = ['fast-mask', 'slow-mask']\n";
    let (_, _, (_, said)) = replay_apart("pair_by = 'order'\n", &format!("{SINK}input = 'fast-mask'\n{batch}"));
    assert_says(&said, &["a batch keeps a source from reaching the recorded change 1"]);
}

#[test]
fn stamps_come_back() {
    let folder = folder_with(&format!("{CAMERA}frames = 20\n[[sink]]\ninputs = ['source']\nuri = 'out.npy'\n"));
    let slots = || String::from_utf8(read(folder.path().join("out.slots.jsonl")).unwrap()).unwrap();
    let stamps = |slots: String| slots.lines().map(|line| line.split_once("\"slots\"").unwrap().1.into()).collect();
    run(&folder, "pipeline.toml --record r.mcap");
    let live: Vec<String> = stamps(slots());
    run(&folder, "pipeline.toml --input r.mcap");
    let replayed: Vec<String> = stamps(slots());
    assert!(!live.is_empty() && live.iter().all(|stamp| replayed.contains(stamp)), "{live:?}\n{replayed:?}");
}

#[test]
fn a_killed_recording_opens() {
    let folder = folder_with(&format!("{CAMERA}{SINK}"));
    let mut live = Live::start(&folder);
    while folder.path().join("r.mcap").metadata().map_or(0, |about| about.len()) < 10 << 20 {
        live.take(10);
    }
    let (frames, (replayed, said)) = (live.end(libc::SIGKILL).0, run(&folder, "pipeline.toml --input r.mcap"));
    let common = frames.len().min(replayed.len());
    assert!(common > 5 << 20 && frames[..common] == replayed[..common]);
    assert_says(&said, &["was cut short"]);
}

#[test]
fn a_stalled_disk_costs_a_live_run_no_frame_and_its_skips_are_told() {
    let folder = folder_with(&format!("{}{SINK}", pair()));
    let path = folder.path().join("r.mcap");
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    let mut live = Live::start(&folder);
    let disk = File::open(&path).unwrap();
    // Far more than the recording can hold back.
    live.take(4000);
    live.await_line("the recording has skipped 1 frame(s)");
    let recording = read_aside(disk);
    live.take(500);
    let (frames, said) = live.end(libc::SIGTERM);
    put(&folder, "saved.mcap", recording.join().unwrap());

    let (replayed, warned) = run(&folder, "pipeline.toml --input left=saved.mcap --input right=saved.mcap");
    let (kept, skipped) = (replayed.len() / FRAME_BYTES, (frames.len() - replayed.len()) / FRAME_BYTES);
    assert_says(&said, &[&format!("recorded {} frame(s) to \"r.mcap\", and skipped {}\n", 2 * kept, 2 * skipped)]);
    assert_says(&warned, &[&format!("lacks {skipped} frame(s) of source \"left\"")]);
    let mut frames = frames.chunks(FRAME_BYTES);
    assert!(replayed.chunks(FRAME_BYTES).all(|frame| frames.any(|other| other == frame)));
}

#[test]
fn a_recording_that_fails_leaves_the_outputs_whole() {
    let folder = folder_with(&MASKS.replace("[2, 2]", "[512, 512]"));
    let path = folder.path().join("r.mcap");
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    let disk = std::thread::spawn(move || File::open(path).unwrap().read_exact(&mut [0; 8]).unwrap());
    assert_says(&refusal(&folder, "pipeline.toml --frames 50 --record r.mcap"), &["cannot write \"r.mcap\""]);
    disk.join().unwrap();
    assert_eq!(read(folder.path().join("out.raw")).unwrap().len(), 50 * 512 * 512);
}

#[test]
fn a_topic_is_chosen_by_the_uri_the_key_or_the_name() {
    let source = |side| format!("[[source]]\nuri = 'pattern:'\nsize = [{side}, {side}]\n[[sink]]\nuri = 'null:'\n");
    let folder = folder_with(&(source(2).replace("size", "name = 'a'\nsize") + &source(4)));
    run(&folder, "pipeline.toml --frames 1 --record r.mcap");
    for (uri, side) in [("mcap'", 4), ("mcap#/a/image'", 2), ("mcap'\ntopic = 'a'", 2), ("mcap'\nname = 'a'", 2)] {
        put(&folder, "copy.toml", COPY.replace("mcap'", uri));
        assert_eq!(run(&folder, "copy.toml").0.len(), side * side * 3, "{uri}");
    }
    for uri in ["mcap#/b'", "mcap'\nname = 'b'"] {
        put(&folder, "copy.toml", COPY.replace("mcap'", uri));
        assert_says(&refusal(&folder, "copy.toml"), &["FILE#TOPIC", "\"/a/image\", \"/source/image\""]);
    }
}

#[test]
fn a_recording_replaces_no_input_or_output() {
    let folder = folder_with(MASKS);
    run(&folder, "pipeline.toml --record r.mcap");
    let before = read(folder.path().join("r.mcap")).unwrap();
    std::fs::hard_link(folder.path().join("r.mcap"), folder.path().join("link.mcap")).unwrap();
    for (flags, cause) in [
        ("--input r.mcap#source --record link.mcap", "would overwrite the input"),
        ("--input r.mcap --output raw:r.mcap", "would overwrite the input"),
        ("--record pipeline.toml", "would overwrite the input"),
        ("--output raw:r.mcap --record r.mcap", "two sinks write"),
        ("--input missing.y4m --record r.mcap", "cannot read"),
        ("--record r.bag", "end its name with `.mcap`"),
        ("--output r.mcap", "--record FILE.mcap"),
    ] {
        assert_says(&refusal(&folder, &format!("pipeline.toml {flags}")), &[cause]);
    }
    assert_eq!(read(folder.path().join("r.mcap")).unwrap(), before);
}

#[test]
fn a_recording_holds_no_password() {
    let folder = folder_with(&format!("[[source]]\nuri = 'rtsp://me:secret@camera.invalid/'\n{THRESHOLD}{SINK}"));
    put(&folder, "in.pgm", "P5 2 1 255 ab");
    run(&folder, "pipeline.toml --input in.pgm --record r.mcap");
    let recording = String::from_utf8_lossy(&read(folder.path().join("r.mcap")).unwrap()).into_owned();
    assert!(recording.contains("above = 100") && !recording.contains("secret"));
}

#[test]
fn the_first_format_is_still_read() {
    let folder = folder_with(&format!("[[source]]\nuri = 'r.mcap'\n{THRESHOLD}{SINK}"));
    put(&folder, "r.mcap", read(in_checkout("tests/stored/recording-1.mcap")).unwrap());
    // Two frames of 10, 20, 30 and 40, between which `above` went from 15 to 35.
    assert_eq!(run(&folder, "pipeline.toml").0, [0, 255, 255, 255, 0, 0, 0, 255]);
}

#[test]
fn damage_gives_whole_frames_or_an_error() {
    let (folder, good) = (folder_with(COPY), read(in_checkout("tests/stored/recording-1.mcap")).unwrap());
    let frames = [10, 20, 30, 40].repeat(2);
    let flipped = |at: usize| [&good[..at], &[!good[at]], &good[at + 1..]].concat();
    for bytes in (0..good.len()).step_by(41).flat_map(|at| [good[..at].to_vec(), flipped(at)]) {
        put(&folder, "r.mcap", bytes);
        let output = planeflow(&folder, "run pipeline.toml").output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(frames.starts_with(&output.stdout) && !said.contains("panicked"), "{said}");
        assert!(output.status.success() || said.contains("r.mcap") && said.contains("help:"), "{said}");
    }
    let first_pixel = good.windows(4).position(|bytes| bytes == &frames[..4]).unwrap();
    for (bytes, cause) in
        [(flipped(first_pixel), "it is damaged"), (b"#ROSBAG V2.0\n".into(), "a ROS 1 bag that was cut short")]
    {
        put(&folder, "r.mcap", bytes);
        assert_says(&refusal(&folder, "pipeline.toml"), &[cause]);
    }
}
