//! The frame path takes nothing from the heap. A program of its own, because the count is the whole process's.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use libtest_mimic::Arguments;
use planeflow::profile::Profiling;
use planeflow::{EngineKind, Policy, Queue, Stamp};
use planeflow_pipelines::{Pipeline, RunOptions};
use planeflow_tests::{TIMEOUT, Target, chain, chain_text, with_onnx_runtime};

struct Counting;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static IN_USE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        PEAK.fetch_max(IN_USE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: as our caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        IN_USE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as our caller promises.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static HEAP: Counting = Counting;

const WARM_UP: u64 = 100;

/// Keeps two frames in flight, and returns the allocations that `frames` more cause after the warm-up.
fn allocations(target: Target, graph: &planeflow::Graph, frames: u64, profiling: Option<Profiling>) -> usize {
    let session = profiling.map_or_else(|| target.start(graph), |profiling| target.start_profiled(graph, profiling));
    let (source, sink) = (graph.find("source").unwrap(), graph.find("sink").unwrap());
    let mut before = 0;
    for number in 0..WARM_UP + frames {
        before = if number == WARM_UP { ALLOCATIONS.load(Relaxed) } else { before };
        let surface = session.acquire(source, TIMEOUT).unwrap();
        surface.write(TIMEOUT).unwrap()[0] = number as u8;
        session.push(source, &surface, Stamp::new(number, TIMEOUT), TIMEOUT).unwrap();
        if number > 0 {
            let frame = session.pull(sink, TIMEOUT).unwrap().unwrap();
            assert!(frame.stamp().sequence == number - 1 && !frame.surface().read(TIMEOUT).unwrap().is_empty());
        }
    }
    assert!(before > 0, "the allocator counts nothing");
    ALLOCATIONS.load(Relaxed) - before
}

fn no_allocation_in_100_000_frames(target: Target) {
    let undistort = "op = 'undistort', calibration = '../pipelines/examples/lens.yaml', calibration_fit = 'scale'";
    let stages = [
        "op = 'levels'",
        "op = 'demosaic'",
        "op = 'gamma'",
        undistort,
        "op = 'letterbox', size = [7, 7]",
        "op = 'tensor'",
    ];
    let graph = chain("format = 'bayer-rggb10', size = [16, 8]", &stages);
    assert_eq!(
        [None, Some(Profiling::Overlapped)].map(|profiling| allocations(target, &graph, 100_000, profiling)),
        [0; 2]
    );
}

/// Frames large enough to be shared among threads, which pass routines, leave state, and change tiling and, on a GPU, engine.
fn no_allocation_with_threads_copies_and_two_engines(target: Target) {
    let stages = [
        "op = 'gaussian', size = 3",
        "op = 'clahe'",
        "op = 'temporal-denoise'",
        "op = 'canny', low = 9, high = 99",
        "op = 'threshold', above = 9",
        "op = 'layout', to = 'block-linear', block_height = 2",
    ];
    let mut graph = chain("format = 'gray8', size = [512, 256]", &stages);
    graph.place(graph.find("threshold").unwrap(), EngineKind::Cpu);
    assert_eq!(
        [None, Some(Profiling::Overlapped)].map(|profiling| allocations(target, &graph, 1000, profiling)),
        [0; 2]
    );
}

fn no_allocation_with_rates_and_gates(target: Target) {
    let stages = [
        "op = 'threshold', above = 49, live = true",
        "op = 'gamma', input = 'source', when = 'threshold', every = 2",
        "op = 'temporal-denoise'",
        "op = 'absdiff', inputs = ['source', 'temporal-denoise'], absent = 'hold'",
    ];
    let graph = chain("format = 'gray8', size = [16, 8]", &stages);
    assert_eq!(
        [None, Some(Profiling::Overlapped)].map(|profiling| allocations(target, &graph, 1000, profiling)),
        [0; 2]
    );
}

/// A call into ONNX Runtime allocates, so the whole is held against the model alone.
fn no_allocation_around_a_model(target: Target) {
    const FRAMES: u64 = 200;
    let model = ["op = 'tensor', mean = -1, std = 2", "op = 'infer', model = 'models/rows.onnx', outputs = ['scaled']"];
    let before = ["op = 'convert', format = 'rgb8'", "op = 'letterbox', size = [96, 32]"];
    let after = ["op = 'boxes', layout = 'yolo'", "op = 'nms'", "op = 'overlay', inputs = ['source', 'nms']"];
    let alone = allocations(target, &chain("format = 'rgb8', size = [96, 32]", &model), FRAMES, None);
    let whole = chain("format = 'nv12', size = [1920, 1080]", &[&before[..], &model, &after].concat());
    let whole = allocations(target, &whole, FRAMES, None);
    // The frames in flight at either end fall on either side of the count.
    assert!(whole.abs_diff(alone) < FRAMES as usize / 2, "{whole} with the stages, {alone} without");
}

fn no_allocation_in_counting(target: Target) {
    let stages = [
        "op = 'motion', min_width = 1",
        "op = 'blobs', every = 2",
        "op = 'filter', threshold = 0.5",
        "op = 'track-objects', name = 'objects', memory_s = 0.1",
        "op = 'count', margin = 0, zones = { z = [[-1, -1], [9, 0], [0, 7]] }",
        "op = 'redact', inputs = ['source', 'objects']",
        "op = 'overlay', inputs = ['redact', 'objects', 'count']",
        "op = 'crops', inputs = ['overlay', 'objects'], size = [8, 8], capacity = 2",
    ];
    assert_eq!(allocations(target, &chain("format = 'nv12', size = [40, 12]", &stages), 2000, None), 0);
}

fn no_allocation_in_stereo(target: Target) {
    let stages = [
        "op = 'disparity', inputs = ['source', 'source'], range = 16",
        "op = 'depth', focal = 50, baseline = 0.1",
        "op = 'colormap', range = [0, 5]",
    ];
    assert_eq!(allocations(target, &chain("format = 'rgb8', size = [40, 12]", &stages), 200, None), 0);
}

/// The padding makes corners, and one too many.
fn no_allocation_in_tracking(target: Target) {
    let stages = ["op = 'pad', left = 99, top = 99, right = 99, bottom = 99, fill = 200", "op = 'track', capacity = 3"];
    assert_eq!(allocations(target, &chain("format = 'gray8', size = [128, 96]", &stages), 300, None), 0);
}

fn no_allocation_in_100_000_frames_that_nobody_takes(target: Target) {
    let mut graph = chain("format = 'gray8', size = [16, 8]", &["op = 'gamma'"]);
    let (source, mut before) = (graph.find("source").unwrap(), 0);
    graph.set_queue(source, Queue::new(Policy::KeepLatest));
    let session = target.start(&graph);
    for number in 0..WARM_UP + 100_000 {
        // The last frames that fit the sink start only when those before them have ended.
        std::thread::sleep(std::time::Duration::from_millis(if number < WARM_UP { 2 } else { 0 }));
        before = if number == WARM_UP { ALLOCATIONS.load(Relaxed) } else { before };
        session.push(source, &session.acquire(source, TIMEOUT).unwrap(), Stamp::new(number, TIMEOUT), TIMEOUT).unwrap();
    }
    assert_eq!((ALLOCATIONS.load(Relaxed) - before, session.counts().sources[0].started), (0, 3));
}

fn memory_does_not_grow_with_a_file(target: Target) {
    let folder = tempfile::tempdir().unwrap();
    let text = chain_text("uri = 'in.raw', format = 'gray8', size = [16, 8]", &["op = 'gradient'"], "out.npy");
    let mut options = RunOptions::default();
    options.plan = target.plan_options();
    let peak = |frames: u64| {
        std::fs::File::create(folder.path().join("in.raw")).unwrap().set_len(frames * 128).unwrap();
        let (pipeline, before) = (Pipeline::parse(&text, &folder.path().join("p.toml")).unwrap(), IN_USE.load(Relaxed));
        PEAK.store(before, Relaxed);
        assert_eq!(pipeline.run(&options, &|_| ()).unwrap().sinks[0].frames, frames);
        PEAK.load(Relaxed) - before
    };
    // Less than a byte for each further frame, which leaves room for the threads' timing.
    let (short, long) = (peak(200), peak(30_000));
    assert!(long < short + 20_000, "{short} bytes grew to {long}");
}

fn runs_that_are_stopped_or_cannot_open_leave_nothing_behind(target: Target) {
    let folder = tempfile::tempdir().unwrap();
    let run = |source: &str| {
        let (text, mut options) = (chain_text(source, &["op = 'gamma'"], "out.npy"), RunOptions::default());
        (options.plan, options.profiling) = (target.plan_options(), Some(Profiling::Overlapped));
        options.control.stop();
        Pipeline::parse(&text, &folder.path().join("p.toml")).unwrap().run(&options, &|_| ()).is_ok()
    };
    let cycles = |count| {
        assert!((0..count).all(|_| run("uri = 'pattern:', size = [16, 8], fps = 1000")));
        assert!((0..10 * count).all(|_| !run("uri = 'v4l2:absent'")));
        // A thread that has been joined takes a moment more to leave the list.
        std::thread::sleep(std::time::Duration::from_millis(200));
        let entries = ["task", "fd"].map(|list| std::fs::read_dir(format!("/proc/self/{list}")).unwrap().count());
        (entries, IN_USE.load(Relaxed))
    };
    let (before, after) = (cycles(3), cycles(100));
    assert!(after.0 == before.0 && after.1 < before.1 + 1000, "{before:?} grew to {after:?}");
}

fn main() {
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    let targets =
        Target::all().into_iter().enumerate().filter(|(index, target)| *index == 0 || target.kind() == EngineKind::Gpu);
    let trials = targets.flat_map(|(_, target)| {
        [
            target.trial("no_allocation_in_100_000_frames", no_allocation_in_100_000_frames),
            target.trial(
                "no_allocation_with_threads_copies_and_two_engines",
                no_allocation_with_threads_copies_and_two_engines,
            ),
            target.trial(
                "no_allocation_in_100_000_frames_that_nobody_takes",
                no_allocation_in_100_000_frames_that_nobody_takes,
            ),
            target.trial("no_allocation_with_rates_and_gates", no_allocation_with_rates_and_gates),
            with_onnx_runtime(target.trial("no_allocation_around_a_model", no_allocation_around_a_model)),
            target.trial("no_allocation_in_counting", no_allocation_in_counting),
            target.trial("no_allocation_in_stereo", no_allocation_in_stereo),
            target.trial("no_allocation_in_tracking", no_allocation_in_tracking),
            target.trial("memory_does_not_grow_with_a_file", memory_does_not_grow_with_a_file),
            target.trial(
                "runs_that_are_stopped_or_cannot_open_leave_nothing_behind",
                runs_that_are_stopped_or_cannot_open_leave_nothing_behind,
            ),
        ]
    });
    libtest_mimic::run(&arguments, trials.collect()).exit();
}
