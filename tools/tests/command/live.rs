//! `planeflow run` as a service: signals, metrics, systemd, and several cameras.

use std::fs::{read, read_to_string, write};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixDatagram;
use std::process::{Child, ChildStderr, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{MASKS, assert_says, folder_with, planeflow, process, stderr, stdout};

fn paced() -> String {
    MASKS.replace("frames = 4", "fps = 200")
}

/// A run that has told systemd that it is ready.
struct Service {
    child: Child,
    said: BufReader<ChildStderr>,
    systemd: UnixDatagram,
}

impl Service {
    fn start(folder: &TempDir, flags: &str) -> Self {
        let socket = folder.path().join("notify");
        let systemd = UnixDatagram::bind(&socket).unwrap();
        systemd.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let mut command = process(folder, &format!("run pipeline.toml {flags}"));
        let mut child = command
            .env("NOTIFY_SOCKET", socket)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // A source on standard input looks at its first bytes when it opens. The others never read them.
        child.stdin.as_mut().unwrap().write_all(&[9; 12]).unwrap();
        let service = Self { said: BufReader::new(child.stderr.take().unwrap()), child, systemd };
        assert_eq!(service.notification(), "READY=1\nWATCHDOG=1\n");
        service
    }

    fn notification(&self) -> String {
        let mut text = [0; 100];
        let length = self.systemd.recv(&mut text).unwrap();
        String::from_utf8_lossy(&text[..length]).into()
    }

    fn signal(&self, signal: i32) {
        // SAFETY: the process is our child, and has not been waited for.
        assert_eq!(unsafe { libc::kill(self.child.id() as i32, signal) }, 0);
    }

    fn line_with(&mut self, part: &str) -> String {
        (&mut self.said).lines().map(Result::unwrap).find(|line| line.contains(part)).unwrap()
    }

    /// Its exit code and the rest of what it says. Its pipes stay open meanwhile.
    fn stop(mut self, signal: i32) -> (i32, String) {
        self.signal(signal);
        let said = std::io::read_to_string(&mut self.said).unwrap();
        (self.child.wait().unwrap().code().unwrap(), said)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        // A test that fails must not leave a run going for ever.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn a_signal_ends_a_live_run_with_whole_outputs_and_a_report() {
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let folder = folder_with(&paced());
        let service = Service::start(&folder, "--output out.npy --profile p");
        assert_eq!(service.notification(), "WATCHDOG=1\n");
        let (code, said) = service.stop(signal);
        let profile: Value = read_to_string(folder.path().join("p/profile.json")).unwrap().parse().unwrap();
        let (sink, array) = (&profile["sinks"][0], read(folder.path().join("out.npy")).unwrap());
        assert!(
            code == 0 && String::from_utf8_lossy(&array).contains(&format!("({}, 2, 2)", sink["delivered"])),
            "{said}"
        );
        assert_eq!(
            profile["sources"][0]["captured"],
            sink["delivered"].as_u64().unwrap() + sink["dropped"].as_u64().unwrap()
        );
    }
}

#[test]
fn a_silent_input_or_a_blocked_output_does_not_hold_the_exit() {
    let folder = folder_with(MASKS);
    let mut service = Service::start(&folder, "--input raw:- --output y4m:-");
    service.child.stdout.as_mut().unwrap().read_exact(&mut [0; 8]).unwrap();
    let (code, said) = service.stop(libc::SIGINT);
    assert!(code == 1 && said.contains("stopped before its input ended"), "{said}");

    // Nobody reads the pipe, which fills with the first frame.
    let preview = "[[sink]]\nname = 'preview'\nuri = '-'\n";
    let folder = folder_with(&(paced().replace("[2, 2]", "[512, 512]").replace("out.raw", "null:") + preview));
    let service = Service::start(&folder, "--threads 1");
    assert_eq!([service.notification(), service.notification()], ["WATCHDOG=1\n"; 2]);
    let (code, said) = service.stop(libc::SIGTERM);
    assert!(code == 0 && !said.contains("sink: 0 frame"), "{said}");
    assert_says(&said, &["preview: 0 frame(s)", "preview: dropped", "a newer frame took its place"]);
}

#[test]
fn a_hangup_takes_new_parameters_and_refuses_other_changes() {
    let folder = folder_with(&paced());
    let mut service = Service::start(&folder, "--output -");
    let mut frames = service.child.stdout.take().unwrap();
    let mut is_dark = || {
        let mut frame = [0; 4];
        frames.read_exact(&mut frame).unwrap();
        frame == [0; 4]
    };
    assert!(!is_dark());
    let edits = [
        ("above = 5", "above = 'x'", "keep their parameters"),
        ("'linear'", "'linear'\nname = 'x'", "wired otherwise"),
        ("above = 5", "above = 255", "new parameters"),
    ];
    for (old, new, answer) in edits {
        write(folder.path().join("pipeline.toml"), paced().replace(old, new)).unwrap();
        service.signal(libc::SIGHUP);
        service.line_with(answer);
    }
    while !is_dark() {}
    assert_eq!(service.stop(libc::SIGTERM).0, 0);
}

#[test]
fn metrics_are_served_where_the_user_says_and_names_stay_labels() {
    let folder = folder_with(&paced().replace("fps", "name = 'a\"b\\'\nfps"));
    let mut service = Service::start(&folder, "--metrics 127.0.0.1:0");
    let address = service.line_with("metrics: ").split('/').nth(2).unwrap().to_owned();
    service.notification();
    let get = |path: &str| {
        let mut connection = std::net::TcpStream::connect(&address).unwrap();
        write!(connection, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        std::io::read_to_string(connection).unwrap()
    };
    let parts = [
        r#"planeflow_source_up{source="a\"b\\"} 1"#,
        "# TYPE planeflow_frames_dropped_total counter",
        r#"planeflow_latency_seconds{sink="sink",quantile="0.99"} "#,
    ];
    assert_says(&get("/metrics"), &parts);
    assert!(get("/").contains(" 404 "));
    assert_says(
        stderr(&planeflow(&folder, &format!("run pipeline.toml --metrics {address}")).assert().code(1)),
        &["a free port"],
    );
    assert_eq!(service.stop(libc::SIGTERM).0, 0);
}

#[test]
fn cores_are_kept_to_and_missing_ones_are_refused() {
    let folder = folder_with(&paced());
    let allowed =
        |status: &str| status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:\t")).unwrap().to_owned();
    let core = allowed(&read_to_string("/proc/self/status").unwrap()).split(['-', ',']).next().unwrap().to_owned();
    let service = Service::start(&folder, &format!("--cpus {core}"));
    for thread in std::fs::read_dir(format!("/proc/{}/task", service.child.id())).unwrap() {
        assert!(read_to_string(thread.unwrap().path().join("status")).map_or(true, |status| allowed(&status) == core));
    }
    assert_says(&service.stop(libc::SIGTERM).1, &["1 thread(s)"]);
    assert_says(
        stderr(&planeflow(&folder, &format!("run pipeline.toml --cpus {core},1023")).assert().code(1)),
        &["lscpu"],
    );
}

#[test]
fn stuck_stages_fail_the_run_which_still_reports() {
    // No frame of this size is done in a nanosecond.
    let folder = folder_with(&format!("stall_ms = 0.000001\n{}", paced().replace("[2, 2]", "[2048, 2048]")));
    let run = planeflow(&folder, "run pipeline.toml --output null: --profile p").assert().code(1);
    assert_says(stderr(&run), &["running on the CPU, since", "before sink \"sink\" are stuck", "stall_ms"]);
    assert_says(&read_to_string(folder.path().join("p/report.html")).unwrap(), &["the run failed: the stages before"]);
}

fn camera(name: &str, keys: &str) -> String {
    format!("[[source]]\nname = '{name}'\nuri = '{name}.raw'\nformat = 'gray8'\nsize = [1, 1]\n{keys}\n")
}

#[test]
fn a_batch_has_a_slot_for_each_camera_and_says_which_is_missing() {
    let folder = folder_with(
        &(camera("front", "") + &camera("back", "") + "[[sink]]\ninputs = ['back', 'front']\nuri = 'batch.npy'"),
    );
    write(folder.path().join("front.raw"), [1, 2, 3]).and(write(folder.path().join("back.raw"), [7, 8])).unwrap();
    assert_says(stderr(&planeflow(&folder, "run pipeline.toml").assert().success()), &["3 frame(s) of 2 x gray8 1x1"]);
    let array = read(folder.path().join("batch.npy")).unwrap();
    assert!(String::from_utf8_lossy(&array).contains("(3, 2, 1, 1)") && array.ends_with(&[7, 1, 8, 2, 0, 3]));
    let last: Value =
        read_to_string(folder.path().join("batch.slots.jsonl")).unwrap().lines().last().unwrap().parse().unwrap();
    let slots = json!([{ "camera": "back", "sequence": null, "timestamp_ns": null }, { "camera": "front", "sequence": 2, "timestamp_ns": 66_666_666 }]);
    assert_eq!(last, json!({ "version": 1, "batch": 2, "slots": slots }));
}

#[test]
fn cameras_of_different_rates_are_paired_by_time() {
    let sources = camera("slow", "fps = 100\nqueue = 'block'\nsync_tolerance_ms = 1")
        + &camera("fast", "fps = 200\nqueue = 'block'");
    let folder =
        folder_with(&(sources + "[[stage]]\nop = 'absdiff'\ninputs = ['slow', 'fast']\n[[sink]]\nuri = 'out.raw'"));
    write(folder.path().join("slow.raw"), [0; 4])
        .and(write(folder.path().join("fast.raw"), [10, 11, 12, 13, 14, 15, 16]))
        .unwrap();
    assert_says(
        stderr(&planeflow(&folder, "run pipeline.toml").assert().success()),
        &["fast: dropped 3 frame(s), as no partner"],
    );
    assert_eq!(read(folder.path().join("out.raw")).unwrap(), [10, 12, 14, 16]);
}

#[test]
fn live_keys_and_cameras_that_are_wrong_are_named() {
    let cases = [
        ("frames = 4", "fps = 0", "not a frame rate"),
        ("frames = 4", "queue = 'newest'", "keep-latest"),
        ("frames = 4", "queue_depth = 0", "use 1 to 64"),
        ("frames = 4", "silence_ms = -1", "milliseconds above 0"),
        ("'pattern:'", "'v4l2:absent'", "check that it is plugged in"),
        ("'pattern:'", "'v4l2:pipeline.toml'", "not a camera"),
        ("'out.raw'", "'out.raw'\ndeadline_ms = 5", "for a batch"),
    ];
    for (old, new, says) in cases {
        assert_says(
            stderr(&planeflow(&folder_with(&MASKS.replace(old, new)), "run pipeline.toml").assert().code(1)),
            &[says],
        );
    }
    let plan = planeflow(&folder_with(MASKS), "plan pipeline.toml --input v4l2:absent").assert().success();
    assert_says(stdout(&plan), &["step 1"]);
}
