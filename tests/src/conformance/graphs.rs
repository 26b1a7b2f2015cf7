//! Random graphs against the scalar primitives.

use crate::{TIMEOUT, Target, assert_same_bytes, bytes_of, random};
use fastrand::Rng;
use libtest_mimic::Trial;
use planeflow::surface::Surface;
use planeflow::tune::{Device, Entry, Key, Shape, TimingCache, Tuning};
use planeflow::{CpuOptions, EngineKind, Plan, Rect, Session, Size, Stamp};

/// Trials that share the seeds, so that they run side by side.
const SHARES: u64 = 16;

/// A frame in the planned layout, in another, or as a region of a larger surface.
fn input(random: &mut Rng, planned: &planeflow::surface::Layout) -> Surface {
    let (format, size) = (planned.format(), planned.size());
    let larger = Size::new(size.width + 70, size.height + 20);
    let layout = match random.u8(..6) {
        0 => random::layout(random, format, size),
        1 => random::layout(random, format, larger),
        _ => planned.clone(),
    };
    let (is_larger, surface) = (layout.size() == larger, random::frame(random, layout));
    let step = format.packing().map_or(2, |packing| packing.samples() as u32);
    if is_larger {
        surface.view(Rect::new(step * random.u32(..70 / step), 2 * random.u32(..10), size)).unwrap()
    } else {
        surface
    }
}

/// Any shape that a cache may hold, whether or not tuning would try it.
fn random_shapes(random: &mut Rng, plan: &Plan, cpu: &CpuOptions) -> Tuning {
    let mut cache = TimingCache::new(Device::this_cpu());
    for key in (0..plan.steps().len()).filter_map(|step| Key::of_kernel(plan, step, cpu)) {
        let mut shape = Shape::default();
        shape.threads = Some([1, 3, 64, 96, 128, 256, 512][random.usize(..7)]);
        shape.tile = (random.u8(..4) != 0).then(|| [16 << random.u32(..5), 2 * random.u32(1..=32)]);
        shape.skips_shared_memory = random.u8(..3) == 0;
        cache.update(key, Entry::of_kernel("random", shape, 2, 1)).unwrap();
    }
    Tuning::new(cache, cpu)
}

fn check(target: Target, seed: u64) {
    let random = &mut Rng::with_seed(seed);
    let random::Case { mut graph, layouts, stages, description } =
        if seed % 7 == 6 { random::small_filters(random) } else { random::case(random) };
    let mut options = target.plan_options();
    (options.fuse, options.frames_in_flight) = (random.u8(..5) != 0, random.usize(1..=2));
    if random.u8(..5) == 0 {
        let others = [None, None, Some(EngineKind::Cpu), Some(EngineKind::Pva)];
        stages
            .into_iter()
            .filter_map(|stage| Some((stage, others[random.usize(..4)]?)))
            .for_each(|(stage, engine)| graph.place(stage, engine));
    }
    let cpu = target.cpu_options(random.usize(1..=4));
    if random.bool() {
        options.tuning = Some(random_shapes(random, &Plan::new(&graph, &options).unwrap(), &cpu));
    }
    let context = format!("seed {seed}, {options:?}, {cpu:?}\n{description}");
    let plan = Plan::new(&graph, &options).unwrap();
    assert!(options.tuning.is_none() || plan.steps().iter().all(|step| step.is_copy() || step.shape().is_some()));
    let session = Session::start(&plan, &cpu).unwrap_or_else(|error| panic!("{error}\n{context}"));
    let mut reference = graph.reference();
    // The second frame meets whatever the first left behind.
    for _ in 0..2 {
        let inputs: Vec<Surface> = layouts.iter().map(|layout| input(random, layout)).collect();
        for (source, input) in graph.sources().zip(&inputs) {
            session.push(source, input, Stamp::default(), TIMEOUT).unwrap();
        }
        for (sink, expected) in graph.sinks().zip(reference.evaluate(&inputs).unwrap()) {
            let frame = session.pull(sink, TIMEOUT).unwrap().unwrap();
            frame.fence().wait(TIMEOUT).unwrap_or_else(|error| panic!("{error}\n{context}"));
            assert_eq!(frame.surface().layout(), expected.layout(), "{context}");
            assert_same_bytes(&bytes_of(frame.surface()), &bytes_of(&expected), format_args!("{sink:?} of {context}"));
        }
    }
}

pub(crate) fn trials(target: Target) -> impl Iterator<Item = Trial> {
    let seeds: u64 = std::env::var("PLANEFLOW_SEEDS").map_or(400, |count| count.parse().unwrap());
    (0..SHARES.min(seeds)).map(move |share| {
        target.trial(&format!("graphs::share_{share:02}"), move |target| {
            (share..seeds).step_by(SHARES as usize).for_each(|seed| check(target, seed));
        })
    })
}
