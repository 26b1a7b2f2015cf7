//! What a program meets besides the kernels: starting, planning, the upload, and the runtime's own time.
//!
//! `cargo run --release --example whole_path -- cpu`, or `gpu`, from the root of the checkout. Run it twice, so that the
//! second start finds its kernels in the cache.

use std::error::Error;
use std::path::Path;
use std::time::{Duration, Instant};

use planeflow::memory::MemoryKind;
use planeflow::surface::{Layout, Surface};
use planeflow::{Command, CpuOptions, Engine, EngineKind, Graph, Plan, PlanOptions, Session, Stamp};
use planeflow_pipelines::{Pipeline, RunOptions};
use planeflow_tests::{TIMEOUT, chain_text};

type Outcome<T> = Result<T, Box<dyn Error>>;

const JOB: &str = "tools/peers/jobs/nv12-tensor.toml";
const FRAMES: usize = 2000;

fn plan(graph: &Graph, engine: EngineKind) -> Outcome<Plan> {
    let mut options = PlanOptions::default();
    options.engine = Some(engine);
    Ok(Plan::new(graph, &options)?)
}

fn start(graph: &Graph, engine: EngineKind) -> Outcome<Session> {
    Ok(Session::start(&plan(graph, engine)?, &CpuOptions::default())?)
}

fn chain(source: &str, stages: &[&str]) -> Outcome<Graph> {
    let text = chain_text(&format!("uri = 'pattern:', {source}"), stages, "null:");
    Ok(Pipeline::parse(&text, Path::new("chain.toml"))?.graph()?)
}

/// Passes `frames` through, with `depth` in flight. The source's surfaces are not filled, as a camera would do that.
fn pass(session: &Session, graph: &Graph, frames: usize, depth: usize) -> Outcome<()> {
    let (source, sink) = graph.sources().zip(graph.sinks()).next().ok_or("the graph has no ends")?;
    for number in 0..frames + depth - 1 {
        if number < frames {
            session.push(source, &session.acquire(source, TIMEOUT)?, Stamp::default(), TIMEOUT)?;
        }
        if number + 1 >= depth {
            session.pull(sink, TIMEOUT)?.ok_or("the sink ended")?.fence().wait(TIMEOUT)?;
        }
    }
    Ok(())
}

/// The median of five timings of `work`, in microseconds for each of its `FRAMES`.
fn microseconds(mut work: impl FnMut() -> Outcome<()>) -> Outcome<f64> {
    let mut timed = |_| {
        let start = Instant::now();
        work().map(|()| start.elapsed())
    };
    let mut times: Vec<Duration> = (0..5).map(&mut timed).collect::<Outcome<_>>()?;
    times.sort();
    Ok(times[2].as_secs_f64() * 1e6 / FRAMES as f64)
}

fn upload(gpu: &Engine, layout: &Layout, waits_for_each: bool) -> Outcome<f64> {
    let [from, to] = [MemoryKind::Pinned, MemoryKind::Device].map(|memory| gpu.allocator(memory));
    let (from, to) = (Surface::allocate(from?, layout.clone())?, Surface::allocate(to?, layout.clone())?);
    let (stream, copy) = (gpu.stream()?, Command::copy(&from, &to)?);
    let together = if waits_for_each { 1 } else { 100 };
    microseconds(|| {
        (0..FRAMES / together).try_for_each(|_| Ok(stream.submit(vec![copy.clone(); together])?.wait(TIMEOUT)?))
    })
}

/// The median and the longest time from a call of `set` to its answer, while raw-tensor runs at 30 frames a second.
fn changes(engine: EngineKind, is_live: bool) -> Outcome<[Duration; 2]> {
    let live = format!("levels.live={is_live}");
    let settings = ["source.uri=pattern:", "source.fps=30", "sink.uri=null:", &live].map(String::from);
    let mut options = RunOptions::default();
    options.plan.engine = Some(engine);
    let running = Pipeline::load_with(Path::new("tools/peers/jobs/raw-tensor.toml"), &settings)?.start(&options)?;
    let mut times = Vec::new();
    for _ in 0..21 {
        std::thread::sleep(Duration::from_millis(50));
        // No cache has the kernel of this value.
        let gain = 1.0 + fastrand::f64();
        let start = Instant::now();
        running.set("levels.gains", gain)?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok([times[10], times[20]])
}

fn main() -> Outcome<()> {
    let kind: EngineKind = std::env::args().nth(1).ok_or("name an engine: cpu or gpu")?.parse()?;
    let began = Instant::now();
    let engine = Engine::open(kind, &CpuOptions::default())?;
    let (opening, began) = (began.elapsed(), Instant::now());
    let graph = Pipeline::load(Path::new(JOB))?.graph()?;
    let session = start(&graph, kind)?;
    pass(&session, &graph, 1, 1)?;
    let first = began.elapsed();
    println!("| On {} | |\n|---|--:|\n| Opening the engine | {opening:.1?} |", engine.describe());
    println!("| From there to nv12-tensor's first result | {first:.1?} |");

    if kind == EngineKind::Gpu {
        let plan = plan(&graph, kind)?;
        for (what, depth) in [("one frame at a time", 1), ("three in flight", 3)] {
            let whole = microseconds(|| pass(&session, &graph, FRAMES, depth))?;
            let bare = upload(&engine, &plan.buffers()[plan.sources()[0].buffer].layout, depth == 1)?;
            println!("| Host frame to device tensor, {what} | {whole:.1} µs, {:.2}x the upload |", whole / bare);
        }
    }

    // So few pixels take no time, and what is left is the runtime's and the driver's.
    let mut tiny = chain("format = 'gray8', size = [64, 1]", &["op = 'threshold', above = 9"])?;
    tiny.sources().collect::<Vec<_>>().into_iter().for_each(|source| tiny.keep_on_engine(source));
    let session = start(&tiny, kind)?;
    println!(
        "| A frame of 64 pixels, three in flight | {:.1} µs |",
        microseconds(|| pass(&session, &tiny, FRAMES, 3))?
    );

    // Zeros are above -1, so the gate is open.
    let gated = ["op = 'threshold', above = -1", "op = 'gamma', input = 'source', when = 'threshold'"];
    let gated = chain("format = 'gray8', size = [64, 1]", &gated)?;
    let session = start(&gated, kind)?;
    println!("| The same behind a gate | {:.1} µs |", microseconds(|| pass(&session, &gated, FRAMES, 3))?);

    for (what, is_live) in [("a live key", true), ("a constant", false)] {
        let [median, longest] = changes(kind, is_live)?;
        println!("| Changing {what} of raw-tensor | {median:.1?}, at most {longest:.1?} |");
    }

    let stages =
        ["op = 'gaussian', size = 3", "op = 'gamma'", "op = 'flip', direction = 'both'", "op = 'median', size = 3"];
    let began = Instant::now();
    let steps = plan(&chain("format = 'rgb8', size = [1920, 1080]", &stages.repeat(250))?, kind)?.steps().len();
    println!("| Reading and planning 1,000 stages, into {steps} steps | {:.0?} |", began.elapsed());
    Ok(())
}
