//! A source and a sink of another crate's, which know only public items, and cameras that come and go.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::{LazyLock, Mutex, Once};
use std::time::{Duration, Instant};

use planeflow::surface::{Format, Surface};
use planeflow::{ColorMatrix, Frame, FrameSpec, Stamp};
use planeflow_pipelines::endpoint::{Description, Next, Request, Sink, Source, register_sink, register_source};
use planeflow_pipelines::{Error, ErrorKind, Pipeline, RunOptions, Running};
use planeflow_tests::{TIMEOUT, Target, bytes_of, packed, surface_of};

/// What each attempt to open a camera finds: its width, and its sequence numbers. After those it is silent.
type Attempts = VecDeque<Option<(u32, Vec<u64>)>>;

static SCRIPTS: LazyLock<Mutex<HashMap<String, Attempts>>> = LazyLock::new(Mutex::default);
static KEPT: LazyLock<Mutex<HashMap<String, Vec<u8>>>> = LazyLock::new(Mutex::default);

/// Every sample is its `gain`.
struct Camera {
    description: Description,
    sequences: Box<dyn Iterator<Item = u64> + Send>,
    gain: u8,
}

impl Source for Camera {
    fn describe(&self) -> &Description {
        &self.description
    }

    fn next(&mut self, _: Duration) -> Result<Next, Error> {
        std::thread::sleep(Duration::from_millis(2));
        let Some(sequence) = self.sequences.next() else {
            return Ok(if self.description.clone().live() == self.description { Next::Nothing } else { Next::End });
        };
        let layout = self.description.layout.clone();
        let mut stamp = Stamp::new(sequence, Stamp::monotonic_now());
        stamp.sensor.gain = Some(self.gain.into());
        Ok(Next::Frame(Surface::wrap(vec![self.gain; layout.bytes()], layout)?, stamp))
    }

    fn control(&mut self, name: &str, value: i64) -> Result<(), Error> {
        let gain = u8::try_from(value).ok().filter(|_| name == "gain");
        self.gain = gain.ok_or_else(|| Error::new("it has only a gain", "use 0 to 255"))?;
        Ok(())
    }
}

fn open_camera(request: &Request) -> Result<Box<dyn Source>, Error> {
    let grey = |width| Description::new(packed(Format::Gray8, width, 2));
    let (description, sequences): (_, Box<dyn Iterator<Item = u64> + Send>) = match request.address {
        "endless" => (grey(2).live(), Box::new(0..)),
        "wide" => (grey(4).live(), Box::new(0..)),
        "tape" => (grey(2), Box::new(5..8)),
        "hd" => {
            let mut description = Description::new(packed(Format::Nv12, 2, 2)).live();
            description.color = Some(ColorMatrix::Bt709);
            (description, Box::new(0..))
        }
        script => {
            let unplugged = || Error::new("it is unplugged", "plug it in").with_kind(ErrorKind::Unavailable);
            let attempt = SCRIPTS.lock().unwrap().get_mut(script).and_then(VecDeque::pop_front);
            let (width, sequences) = attempt.flatten().ok_or_else(unplugged)?;
            (grey(width).live(), Box::new(sequences.into_iter()))
        }
    };
    Ok(Box::new(Camera { description, sequences, gain: 1 }))
}

/// Keeps each frame's sequence number and first sample, once it is finished.
struct Keeper(String, Vec<u8>);

impl Sink for Keeper {
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        (spec.format == Format::Gray8).then_some(()).ok_or_else(|| Error::new("it keeps only grey", "convert it"))
    }

    fn write(&mut self, frame: Frame) -> Result<(), Error> {
        self.1.extend([frame.stamp().sequence as u8, bytes_of(frame.surface())[0]]);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<(), Error> {
        KEPT.lock().unwrap().insert(self.0, self.1);
        Ok(())
    }
}

fn start(text: &str) -> Result<Running, Error> {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        register_source("mock", open_camera).unwrap();
        register_sink("keep", |request| Ok(Box::new(Keeper(request.address.into(), Vec::new())))).unwrap();
        assert!(register_source("mock", open_camera).is_err() && register_source("a/b", open_camera).is_err());
    });
    let mut options = RunOptions::default();
    options.plan = Target::cpu().plan_options();
    Pipeline::parse(text, Path::new("outsider.toml"))?.start(&options)
}

fn scripted(name: &str, keys: &str, attempts: &[Option<(u32, &[u64])>]) -> Result<Running, Error> {
    let attempts = attempts.iter().map(|attempt| attempt.map(|(width, sequences)| (width, sequences.to_vec())));
    SCRIPTS.lock().unwrap().insert(name.into(), attempts.collect());
    start(&format!(
        "source = {{ uri = 'mock:{name}', silence_ms = 20, queue = 'block', {keys} }}\nsink = {{ uri = 'app:' }}"
    ))
}

fn pull(running: &Running, sink: &str) -> Frame {
    running.pull(sink, TIMEOUT).unwrap().unwrap()
}

#[test]
fn frames_go_from_an_outside_source_through_stages_to_an_outside_sink() {
    let text = |stage: &str| {
        format!(
            "source = {{ uri = 'mock:tape', controls = {{ gain = 70 }} }}\nstage = {{ {stage} }}\nsink = {{ uri = 'keep:here' }}"
        )
    };
    let summary = start(&text("op = 'threshold', above = 69")).unwrap().join().unwrap();
    assert_eq!((&summary.sinks[0].uri[..], summary.sinks[0].frames), ("\"keep:here\"", 3));
    assert_eq!(KEPT.lock().unwrap()["here"], [5, 255, 6, 255, 7, 255]);
    let refusal = start(&text("op = 'convert', format = 'rgb8'")).err().unwrap();
    assert_eq!((refusal.message(), refusal.location().unwrap().line()), ("it keeps only grey", 3));
}

#[test]
fn a_silent_camera_is_reopened_until_it_is_itself_and_its_numbers_go_on() {
    let attempts = [Some((2, &[7, 8, 10][..])), None, Some((4, &[0])), Some((2, &[0, 1]))];
    let running = scripted("flaky", "reconnect = true", &attempts).unwrap();
    assert_eq!([0; 5].map(|_| pull(&running, "sink").stamp().sequence), [0, 1, 3, 4, 5]);
    assert!(running.status().unwrap().sources[0].outages >= 1);
}

#[test]
fn with_no_policy_silence_is_an_error() {
    let running = scripted("mute", "", &[Some((2, &[0]))]).unwrap();
    pull(&running, "sink");
    assert!(running.pull("sink", TIMEOUT).unwrap().is_none());
    let error = running.join().err().unwrap();
    assert!(error.message().contains("\"source\" was lost: it gave no good frame for 20ms"), "{error}");
}

#[test]
fn a_camera_may_be_missing_at_the_start_if_its_table_says_what_it_gives() {
    let attempts = [None, None, Some((2, &[3, 4][..]))];
    let running = scripted("tardy", "reconnect = true, format = 'gray8', size = [2, 2]", &attempts).unwrap();
    assert_eq!([0; 2].map(|_| pull(&running, "sink").stamp().sequence), [0, 1]);
    let error = scripted("vague", "reconnect = true", &attempts).err().unwrap();
    assert!(error.message().contains("given its `format` and `size`, the run would wait"), "{error}");
    assert!(scripted("needed", "format = 'gray8', size = [2, 2]", &attempts).is_err());
}

const TWO_PLACES: &str = "source = [
    { name = 'fixed', uri = 'app:', format = 'gray8', size = [2, 2] },
    { name = 'spare', uri = 'none:', format = 'gray8', size = [2, 2] },
    { name = 'colour', uri = 'none:', format = 'nv12', size = [2, 2] },
]
sink = [{ name = 'one', input = 'fixed', uri = 'app:' }, { name = 'two', input = 'spare', uri = 'app:' }, { input = 'colour', uri = 'null:' }]";

#[test]
fn cameras_come_and_go_while_the_programs_own_frames_flow() {
    let running = start(TWO_PLACES).unwrap();
    let control = running.control();
    let is_up = || running.status().unwrap().sources[1].is_up;
    let mut pushed = 0;
    let mut own_frame_passes = || {
        let surface = surface_of(packed(Format::Gray8, 2, 2), &[pushed; 4]);
        running.push("fixed", &surface, Stamp::new(pushed.into(), TIMEOUT), TIMEOUT).unwrap();
        assert_eq!(bytes_of(pull(&running, "one").surface()), [pushed; 4]);
        pushed += 1;
    };
    let mut last = None;
    for gain in [9, 99] {
        assert!(!is_up());
        own_frame_passes();
        control.add_camera("spare", "mock:endless").wait().unwrap();
        assert!(is_up());
        running.set("spare.gain", gain).unwrap();
        let start = Instant::now();
        loop {
            let frame = pull(&running, "two");
            assert!(last.replace(frame.stamp().sequence) < Some(frame.stamp().sequence) && start.elapsed() < TIMEOUT);
            assert_eq!(frame.stamp().sensor.gain, Some(bytes_of(frame.surface())[0].into()));
            if frame.stamp().sensor.gain == Some(gain) {
                break;
            }
        }
        own_frame_passes();
        control.remove_camera("spare").wait().unwrap();
        while running.pull("two", Duration::from_millis(200)).is_ok() {}
    }
    running.stop();
    let counts = running.join().unwrap().counts;
    assert_eq!((counts.pulled[0], counts.dropped(planeflow::plan::Place::Source(0))), (4, 0));
}

#[test]
fn a_camera_that_does_not_fit_its_place_is_refused() {
    let running = start(TWO_PLACES).unwrap();
    let refusal = |name, uri| running.control().add_camera(name, uri).wait().unwrap_err().to_string();
    assert!(refusal("spare", "mock:wide").contains("is 4x2, but `size` says 2x2"));
    assert!(refusal("spare", "mock:absent").contains("it is unplugged"));
    assert!(refusal("spare", "frames.npy").contains("is no camera"));
    assert!(refusal("colour", "mock:hd").contains("its colours are Bt709"));
    assert!(refusal("fixed", "mock:endless").contains("app: is no camera"));
    assert!(refusal("spar", "mock:endless").contains("no source is named \"spar\""));
    assert_eq!(running.set("spare.gain", 3).unwrap_err().kind(), ErrorKind::Unavailable);
}
