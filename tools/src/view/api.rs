//! What each path does.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use planeflow_board::telemetry::Sysfs;
use planeflow_pipelines::{Control, Error, ErrorKind, watch};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::snapshots::Snapshots;
use super::{parameters, status};
use crate::edits::Edits;
use crate::http::{Request, Response};

/// Of the JSON's keys.
const VERSION: u32 = 1;
const LONGEST_TAKE_S: f64 = 30.0;
/// A page asks for the status twice as often.
const FAREWELL: Duration = Duration::from_secs(1);
const SCRIPT: &str = "text/javascript; charset=utf-8";
const PAGE: &[(&str, &str, &str)] = &[
    ("", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("main.js", SCRIPT, include_str!("page/main.js")),
    ("api.js", SCRIPT, include_str!("page/api.js")),
    ("dom.js", SCRIPT, include_str!("page/dom.js")),
    ("graph.js", SCRIPT, include_str!("page/graph.js")),
    ("viewer.js", SCRIPT, include_str!("page/viewer.js")),
    ("overlay.js", SCRIPT, include_str!("page/overlay.js")),
    ("places.js", SCRIPT, include_str!("page/places.js")),
    ("controls.js", SCRIPT, include_str!("page/controls.js")),
    ("panels.js", SCRIPT, include_str!("page/panels.js")),
    ("actions.js", SCRIPT, include_str!("page/actions.js")),
];

pub(super) struct Api {
    control: Control,
    edits: Arc<Edits>,
    snapshots: Snapshots,
    sensors: OnceLock<Mutex<Sysfs>>,
    start: Instant,
    last_asked: Mutex<Option<Instant>>,
    /// The run's error, or else empty.
    ending: OnceLock<String>,
    /// Held while a recording or a profile is taken.
    taking: Mutex<()>,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn json(code: u16, mut body: Value) -> Response {
    body["version"] = VERSION.into();
    Response::new(code, "application/json", body.to_string())
}

pub(super) fn number<T: std::str::FromStr>(request: &Request, name: &str) -> Result<Option<T>, Error> {
    let wrong = |_| Error::new(format!("`{name}` is no number that fits"), "correct it");
    request.values(name).next().map(|text| text.parse().map_err(wrong)).transpose()
}

fn body<T: DeserializeOwned>(request: &Request) -> Result<T, Error> {
    serde_json::from_slice(&request.body)
        .map_err(|error| Error::new(format!("the body is wrong: {error}"), "docs/view.md has its keys"))
}

/// A request may name a camera, but no file, no GStreamer element and none of our environment.
fn camera_uri(written: &str) -> Result<String, Error> {
    let device = written.strip_prefix("v4l2:").and_then(|number| number.parse::<u16>().ok());
    let is_stream = ["rtsp://", "rtsps://"].iter().any(|scheme| written.starts_with(scheme))
        && written.bytes().all(|byte| byte.is_ascii_graphic() && !b"{}\"'!\\#".contains(&byte));
    let uri = device.map(|number| format!("v4l2:/dev/video{number}")).or(is_stream.then(|| written.into()));
    uri.ok_or_else(|| {
        Error::new(
            "that is no camera that a request may name",
            "give `v4l2:NUMBER`, or an `rtsp://` address with odd characters escaped",
        )
    })
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct CameraChange {
    source: String,
    /// `None` removes it.
    uri: Option<String>,
}

impl Api {
    pub(super) fn new(control: Control, edits: Arc<Edits>) -> Self {
        Self {
            control,
            edits,
            snapshots: Snapshots::default(),
            sensors: OnceLock::new(),
            start: Instant::now(),
            last_asked: Mutex::default(),
            ending: OnceLock::new(),
            taking: Mutex::default(),
        }
    }

    pub(super) fn end(&self, error: String) {
        self.ending.get_or_init(|| error);
        let is_watched = lock(&self.last_asked).is_some_and(|asked| asked.elapsed() < FAREWELL);
        if is_watched {
            std::thread::sleep(FAREWELL);
        }
    }

    fn title(&self) -> String {
        self.edits.path.file_name().unwrap_or_default().to_string_lossy().into()
    }

    fn status(&self) -> Value {
        *lock(&self.last_asked) = Some(Instant::now());
        let running = self.control.status().zip(watch::view(&self.control)).filter(|_| self.ending.get().is_none());
        let mut found = running.map_or(json!({ "state": "starting" }), |(status, view)| status::of(&status, &view));
        if let Some(error) = self.ending.get() {
            found = json!({ "state": "ended", "error": error });
        }
        let sample = lock(self.sensors.get_or_init(|| Sysfs::open(&planeflow_board::system_root()).into())).sample();
        found["board"] = sample
            .readings()
            .map(|(quantity, name, value)| json!({ "quantity": quantity, "name": name, "value": value }))
            .collect();
        found["title"] = self.title().into();
        found["elapsed_s"] = self.start.elapsed().as_secs_f64().into();
        found
    }

    fn health(&self) -> Response {
        let status = self.control.status().filter(|_| self.ending.get().is_none());
        let down: Vec<_> = status
            .iter()
            .flat_map(|status| &status.sources)
            .filter(|source| !source.is_up)
            .map(|source| &source.name)
            .collect();
        let is_healthy = status.is_some() && down.is_empty();
        json(if is_healthy { 200 } else { 503 }, json!({ "healthy": is_healthy, "sources_down": down }))
    }

    /// A recording, or else a profile's report.
    fn take(&self, request: &Request, is_recording: bool) -> Result<Response, Error> {
        let seconds = number(request, "seconds")?.unwrap_or(5.0);
        if !(0.1..=LONGEST_TAKE_S).contains(&seconds) {
            return Err(Error::new(format!("`seconds` cannot be {seconds}"), "give 0.1 to 30"));
        }
        let busy =
            |_| Error::new("a recording or a profile is being taken", "wait for that").with_kind(ErrorKind::Closed);
        let _taking = self.taking.try_lock().map_err(busy)?;
        let length = Duration::from_secs_f64(seconds);
        if is_recording {
            let failed =
                |error| Error::new(format!("cannot keep the recording: {error}"), "set TMPDIR to a folder with room");
            let folder = tempfile::tempdir().map_err(failed)?;
            let path = folder.path().join("recording.mcap");
            watch::record(&self.control, &path, length)?;
            return std::fs::File::open(path).and_then(Response::file).map_err(failed);
        }
        std::thread::sleep(length);
        let idle = || Error::new("no frames are flowing", "try again once they are").with_kind(ErrorKind::Unavailable);
        let mut profile = self.control.status().and_then(|status| status.profile).ok_or_else(idle)?;
        profile.title = self.title();
        profile.notes.push("the figures are of the run so far, and the timeline ends with its latest frames".into());
        Ok(Response::new(200, "text/html; charset=utf-8", crate::report::page(&profile)))
    }

    fn route(&self, request: &Request, path: &str) -> Result<Response, Error> {
        let control = &self.control;
        let done = |()| json(200, json!({}));
        match (&*request.method, &path.split('/').collect::<Vec<_>>()[..]) {
            ("GET", ["metrics"]) => Ok(crate::metrics::answer(control)),
            ("GET", ["api", "status"]) => Ok(json(200, self.status())),
            ("GET", ["api", "health"]) => Ok(self.health()),
            ("GET", ["api", "parameters"]) => Ok(json(200, parameters::list(control, &self.edits))),
            ("POST", ["api", "parameters"]) => parameters::set(control, &self.edits, body(request)?).map(done),
            ("POST", ["api", "save"]) => self.edits.save().map(done),
            ("POST", ["api", "cameras"]) => match body(request)? {
                CameraChange { source, uri: Some(uri) } => control.add_camera(&source, &camera_uri(&uri)?),
                CameraChange { source, uri: None } => control.remove_camera(&source),
            }
            .wait()
            .map(drop)
            .map(done),
            ("POST", ["api", "snapshots"]) => self.snapshots.take(control, request),
            ("GET", ["api", "snapshots", id, part]) => self.snapshots.part(id, part, request),
            ("POST", ["api", take @ ("record" | "profile")]) => self.take(request, *take == "record"),
            (method, _) => Ok(match PAGE.iter().find(|(name, ..)| method == "GET" && *name == path) {
                Some(&(_, kind, text)) => Response::new(200, kind, text),
                None => json(
                    404,
                    json!({ "error": "there is no such path, or not for this method", "help": "see docs/view.md" }),
                ),
            }),
        }
    }

    pub(super) fn answer(&self, request: &Request, path: &str) -> Response {
        self.route(request, path).unwrap_or_else(|error| {
            let code = match error.kind() {
                ErrorKind::Unavailable => 503,
                ErrorKind::Closed => 409,
                _ => 400,
            };
            json(code, json!({ "error": error.message(), "help": error.help() }))
        })
    }
}
