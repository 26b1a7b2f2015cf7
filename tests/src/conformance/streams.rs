//! Streams, fences and transfers, with no graph.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use crate::{TIMEOUT, Target, assert_same_bytes, bytes_of, packed, random, samples_of, surface_of};
use fastrand::Rng;
use planeflow::memory::MemoryKind;
use planeflow::surface::{AccessError, Format, Surface};
use planeflow::{Command, CommandError, EngineKind, Failure, FrameSpec, Rect, Size, WaitError};
use planeflow_pipelines::ops::Threshold;

super::cases![
    copies_cross_any_layouts_and_memories,
    a_region_copy_leaves_the_rest_alone,
    a_kernel_launches_without_a_graph,
    batches_run_in_order_behind_the_caller,
    work_on_a_surface_is_ordered_across_engines,
    failure_follows_fences_and_surfaces_and_spares_the_stream,
    a_panic_fails_its_fence,
    a_sync_stream_returns_when_the_work_is_done,
    conflicting_commands_are_refused,
];

const BRIEFLY: Duration = Duration::from_millis(20);

/// A command that holds its stream until the sender is dropped.
fn gate() -> (mpsc::Sender<()>, Command) {
    let (sender, receiver) = mpsc::channel();
    let receiver = Mutex::new(receiver);
    (sender, Command::call(move || receiver.lock().unwrap().recv().or(Ok(()))))
}

fn copy(from: &Surface, to: &Surface) -> Command {
    Command::copy(from, to).unwrap()
}

fn bytes(samples: &[u8]) -> Surface {
    surface_of(packed(Format::Gray8, samples.len() as u32, 1), samples)
}

fn copies_cross_any_layouts_and_memories(target: Target) {
    let (engine, random) = (target.engine(), &mut Rng::with_seed(7));
    let (stream, host) = (engine.stream().unwrap(), Target::cpu().engine().allocator(MemoryKind::Host).unwrap());
    let kinds = [MemoryKind::Pinned, MemoryKind::Mapped, MemoryKind::Device];
    let allocators: Vec<_> = kinds.into_iter().filter_map(|kind| engine.allocator(kind).ok()).chain([host]).collect();
    for _ in 0..100 {
        let (format, size) = (random::format(random), random::size(random));
        let layouts = [0; 4].map(|_| random::layout(random, format, size));
        let (first, last) = (random::frame(random, layouts[0].clone()), Surface::new(layouts[3].clone()).unwrap());
        let [a, b] = [1, 2].map(|at| {
            Surface::allocate(allocators[random.usize(..allocators.len())].clone(), layouts[at].clone()).unwrap()
        });
        stream.submit([copy(&first, &a), copy(&a, &b), copy(&b, &last)]).unwrap();
        assert_same_bytes(&samples_of(&last), &samples_of(&first), format_args!("{layouts:?} through {a:?} and {b:?}"));
    }
}

fn a_region_copy_leaves_the_rest_alone(target: Target) {
    let (engine, random) = (target.engine(), &mut Rng::with_seed(8));
    let stream = engine.stream().unwrap();
    for _ in 0..60 {
        let [from, to] = [0; 2].map(|_| {
            let layout = random::layout(random, Format::Gray8, Size::new(200, 90));
            random::frame(random, layout)
        });
        let size = Size::new(random.u32(1..=130), random.u32(1..=50));
        let [source, destination] =
            [0; 2].map(|_| Rect::new(random.u32(..3) * random.u32(..=32), random.u32(..=40), size));
        let (original, mut expected) = (samples_of(&from), samples_of(&to));
        for (y, x) in (0..size.height).flat_map(|y| (0..size.width).map(move |x| (y, x))) {
            let at = |region: Rect| ((region.y + y) * 200 + region.x + x) as usize;
            expected[at(destination)] = original[at(source)];
        }
        let near = target.surface(&engine, from.layout());
        stream.submit([copy(&from, &near), copy(&near.view(source).unwrap(), &to.view(destination).unwrap())]).unwrap();
        assert_same_bytes(&samples_of(&to), &expected, format_args!("{source} of {from:?} to {destination} of {to:?}"));
    }
}

fn a_kernel_launches_without_a_graph(target: Target) {
    let (engine, input, result) = (target.engine(), bytes(&[9, 10, 11]), bytes(&[1; 3]));
    let spec = FrameSpec::new(Format::Gray8, Size::new(3, 1));
    let kernel = engine.compile(&Threshold::new(10.0), &[(&spec, input.layout())]).unwrap();
    let (near, output) = (target.surface(&engine, input.layout()), target.surface(&engine, kernel.output()));
    let launch = Command::launch(&kernel, &[&near], &output).unwrap();
    engine.stream().unwrap().submit([copy(&input, &near), launch.clone(), copy(&output, &result)]).unwrap();
    assert_eq!(bytes_of(&result), [0, 0, 255]);

    assert!(matches!(Command::launch(&kernel, &[&bytes(&[0; 4])], &output), Err(CommandError::Unsuitable { .. })));
    assert!(matches!(Command::launch(&kernel, &[], &output), Err(CommandError::InputCount { .. })));
    assert_eq!(Target::cpu().engine().stream().unwrap().submit([launch]).unwrap_err(), CommandError::ForeignKernel);
}

fn batches_run_in_order_behind_the_caller(target: Target) {
    let (stream, log, (open, held)) = (target.engine().stream().unwrap(), Arc::new(Mutex::new(Vec::new())), gate());
    let first = stream.submit([held]).unwrap();
    let note = |number| {
        let log = log.clone();
        Command::call(move || log.lock().map(|mut log| log.push(number)).map_err(Failure::new))
    };
    let fences: Vec<_> = (0..10).map(|number| stream.submit([note(number)]).unwrap()).collect();
    assert_eq!(fences[9].wait(BRIEFLY), Err(WaitError::TimedOut(BRIEFLY)));
    assert!(log.lock().unwrap().is_empty());

    drop(open);
    stream.synchronize(TIMEOUT).unwrap();
    assert_eq!(*log.lock().unwrap(), (0..10).collect::<Vec<_>>());
    assert_eq!(fences.iter().map(|fence| fence.value()).collect::<Vec<_>>(), (2..12).collect::<Vec<_>>());
    first.wait(Duration::ZERO).unwrap();
}

fn work_on_a_surface_is_ordered_across_engines(target: Target) {
    let (engine, cpu, (open, held)) = (target.engine(), Target::cpu().engine().stream().unwrap(), gate());
    let (shared, result) = (bytes(&[0]), bytes(&[0]));
    let near = target.surface(&engine, shared.layout());
    let [there, back] = [0; 2].map(|_| engine.stream().unwrap());
    cpu.submit([held, copy(&bytes(&[1]), &shared)]).unwrap();
    there.submit([copy(&shared, &near)]).unwrap();
    back.submit([copy(&near, &result)]).unwrap();
    // This write must wait for the read before it, though nothing names a fence.
    cpu.submit([copy(&bytes(&[2]), &shared)]).unwrap();
    assert_eq!(result.read(BRIEFLY).err(), Some(AccessError::Wait(WaitError::TimedOut(BRIEFLY))));
    drop(open);
    assert_eq!((bytes_of(&result), bytes_of(&shared)), (vec![1], vec![2]));
}

fn failure_follows_fences_and_surfaces_and_spares_the_stream(target: Target) {
    let (stream, cpu) = (target.engine().stream().unwrap(), Target::cpu().engine().stream().unwrap());
    let (spoilt, next, failure) = (bytes(&[0]), bytes(&[0]), WaitError::Failed(Failure::new("the camera fell off")));
    let failed =
        cpu.submit([Command::call(|| Err(Failure::new("the camera fell off"))), copy(&bytes(&[1]), &spoilt)]).unwrap();
    let by_fence = stream.submit([Command::wait(&failed)]).unwrap();
    let by_surface = stream.submit([copy(&spoilt, &next)]).unwrap();
    let back_again = cpu.submit([Command::wait(&by_surface)]).unwrap();
    for fence in [failed, by_fence, by_surface, back_again] {
        assert_eq!(fence.wait(TIMEOUT), Err(failure.clone()));
    }
    assert_eq!(next.read(TIMEOUT).err(), Some(AccessError::Wait(failure)));

    stream.submit([copy(&bytes(&[5]), &spoilt), copy(&spoilt, &next)]).unwrap();
    assert_eq!(bytes_of(&next), [5]);
}

fn a_panic_fails_its_fence(target: Target) {
    let stream = target.engine().stream().unwrap();
    // Unlike `panic!`, this prints nothing.
    let fence = stream.submit([Command::call(|| std::panic::resume_unwind(Box::new("on purpose")))]).unwrap();
    assert_eq!(fence.wait(TIMEOUT).unwrap_err().to_string(), "a command panicked: on purpose");
    stream.submit([]).unwrap().wait(TIMEOUT).unwrap();
}

fn a_sync_stream_returns_when_the_work_is_done(target: Target) {
    let engine = target.engine();
    for stream in [engine.sync_stream(TIMEOUT).unwrap(), engine.stream().unwrap().into_sync(TIMEOUT)] {
        let (result, slow) = (bytes(&[0]), || {
            std::thread::sleep(BRIEFLY);
            Ok(())
        });
        stream.submit([Command::call(slow), copy(&bytes(&[3]), &result)]).unwrap();
        assert_eq!(result.read(Duration::ZERO).unwrap()[0], 3);
        assert!(matches!(
            stream.submit([Command::call(|| Err(Failure::new("no")))]),
            Err(CommandError::Wait(WaitError::Failed(_)))
        ));
    }
    let (impatient, (open, held)) = (engine.sync_stream(BRIEFLY).unwrap(), gate());
    assert_eq!(impatient.submit([held]).unwrap_err(), CommandError::Wait(WaitError::TimedOut(BRIEFLY)));
    drop(open);
}

fn conflicting_commands_are_refused(target: Target) {
    let (engine, a, b) = (target.engine(), bytes(&[1, 2]), bytes(&[0, 0]));
    let stream = engine.stream().unwrap();
    let guard = b.read(TIMEOUT).unwrap();
    assert_eq!(stream.submit([copy(&a, &b)]).unwrap_err(), CommandError::Guarded);
    assert_eq!(b.write(TIMEOUT).err(), Some(AccessError::Guarded));
    drop(guard);
    stream.submit([copy(&a, &b)]).unwrap();
    assert_eq!(bytes_of(&b), [1, 2]);

    assert_eq!(Command::copy(&a, &a.clone()).err(), Some(CommandError::Aliased));
    assert!(matches!(Command::copy(&a, &bytes(&[0])), Err(CommandError::PlaneSizes { .. })));
    let constant = Surface::wrap_read_only([0; 2], a.layout().clone()).unwrap();
    assert_eq!(Command::copy(&a, &constant).err(), Some(CommandError::ReadOnly));
    if target.memory() == MemoryKind::Device {
        let far = target.surface(&engine, a.layout());
        let refusal = CommandError::Unreachable { engine: EngineKind::Cpu, memory: MemoryKind::Device };
        assert_eq!(Target::cpu().engine().stream().unwrap().submit([copy(&a, &far)]).unwrap_err(), refusal);
        assert_eq!(far.read(TIMEOUT).err(), Some(AccessError::OnDevice));
    }
}
