//! Memory from outside: imported with its producer's fence, exported with ours, and pools from the user's allocator.

use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use planeflow::memory::{Allocator, HostAllocator, MemoryKind};
use planeflow::plan::{GpuMemory, Lane};
use planeflow::profile::Profiling;
use planeflow::surface::{AccessError, External, Format, ImportError, Layout, Surface};
use planeflow::{EngineKind, Failure, Fence, Frame, Graph, Plan, Session, SessionOptions, Stamp, WaitError, cuda};

use crate::{TIMEOUT, Target, bytes_of, chain, packed, surface_of};

super::cases![
    work_on_imported_memory_waits_for_its_producer,
    a_producer_that_fails_or_gives_up_fails_the_frame,
    a_mapped_descriptor_is_read_after_its_sync_file,
    a_result_is_exported_and_imported_in_place,
    pools_come_from_the_users_allocator,
    a_cameras_copy_is_a_step_and_any_other_is_counted,
];

const SAMPLES: usize = 64 * 8;
const A_WHILE: Duration = Duration::from_millis(30);

fn layout() -> Layout {
    packed(Format::Gray8, 64, 8)
}

fn threshold() -> Graph {
    chain("format = 'gray8', size = [64, 8]", &["op = 'threshold', above = 9"])
}

fn through(session: &Session, graph: &Graph, surface: &Surface) -> Frame {
    session.push(graph.find("source").unwrap(), surface, Stamp::default(), TIMEOUT).unwrap();
    session.pull(graph.find("sink").unwrap(), TIMEOUT).unwrap().unwrap()
}

/// Zeros, with their address.
fn imported(ready: Fence, owner: Arc<()>) -> (Surface, NonNull<u8>) {
    let mut memory = vec![0; SAMPLES];
    let address = NonNull::new(memory.as_mut_ptr()).unwrap();
    let external = External::Host { address, bytes: SAMPLES };
    // SAFETY: the owner has the memory, and the tests write it only before the fence passes.
    (unsafe { Surface::import(external, layout(), Some(ready), (memory, owner)) }.unwrap(), address)
}

fn work_on_imported_memory_waits_for_its_producer(target: Target) {
    let graph = threshold();
    let session = target.start(&graph);
    let (ready, signaller) = Fence::pending();
    let owner = Arc::new(());
    let (surface, address) = imported(ready, owner.clone());
    let frame = through(&session, &graph, &surface);
    drop(surface);
    assert_eq!((frame.fence().wait(A_WHILE), Arc::strong_count(&owner)), (Err(WaitError::TimedOut(A_WHILE)), 2));
    // SAFETY: nothing reads it before the fence.
    unsafe { address.write_bytes(10, SAMPLES) };
    signaller.signal(Ok(()));
    assert_eq!(bytes_of(frame.surface()), [255; SAMPLES]);
    drop(session);
    assert_eq!(Arc::strong_count(&owner), 1);
}

fn a_producer_that_fails_or_gives_up_fails_the_frame(target: Target) {
    let graph = threshold();
    let session = target.start(&graph);
    for message in ["the decoder broke", "the producer gave the frame up"] {
        let (ready, signaller) = Fence::pending();
        let frame = through(&session, &graph, &imported(ready, Arc::default()).0);
        if message.contains("broke") {
            signaller.signal(Err(Failure::new(message)))
        } else {
            drop(signaller)
        }
        assert_eq!(frame.fence().wait(TIMEOUT).unwrap_err().to_string(), message);
    }
    assert_eq!(bytes_of(through(&session, &graph, &surface_of(layout(), &[10; SAMPLES])).surface()), [255; SAMPLES]);
}

/// A file and a pipe answer the same calls as a DMA-BUF and a sync file, which only a driver can make.
fn a_mapped_descriptor_is_read_after_its_sync_file(target: Target) {
    let graph = threshold();
    let session = target.start(&graph);
    let file = tempfile::tempfile().unwrap();
    // SAFETY: the file outlives the surface, and is written only before the fence passes.
    let import = |ready| unsafe { Surface::import(External::DmaBuf(file.as_raw_fd()), layout(), ready, ()) };
    assert!(matches!(import(None), Err(ImportError::Unmappable(_))));
    file.set_len(SAMPLES as u64 - 1).unwrap();
    assert!(matches!(import(None), Err(ImportError::Short(_))));
    file.set_len(SAMPLES as u64).unwrap();
    let (sync_file, mut signal) = std::io::pipe().unwrap();
    let surface = import(Some(Fence::of_sync_file(sync_file.into()))).unwrap();
    let frame = through(&session, &graph, &surface);
    assert_eq!(frame.fence().wait(A_WHILE), Err(WaitError::TimedOut(A_WHILE)));
    file.write_all_at(&[10; SAMPLES], 0).unwrap();
    signal.write_all(&[1]).unwrap();
    assert_eq!(bytes_of(frame.surface()), [255; SAMPLES]);
    let exported = surface.export().unwrap();
    assert!(matches!(exported.memory().next(), Some(External::DmaBuf(_))));
    assert_eq!(surface.write(TIMEOUT).err(), Some(AccessError::Guarded));
}

fn a_result_is_exported_and_imported_in_place(target: Target) {
    let mut producer = chain("format = 'gray8', size = [64, 8]", &["op = 'gamma', curve = 'linear'"]);
    producer.keep_on_engine(producer.find("sink").unwrap());
    let mut consumer = threshold();
    consumer.keep_on_engine(consumer.find("source").unwrap());
    let sessions = [&producer, &consumer].map(|graph| target.start(graph));
    for level in 0..20 {
        let frame = through(&sessions[0], &producer, &surface_of(layout(), &[level; SAMPLES]));
        let exported = frame.surface().export().unwrap();
        let memory = exported.memory().next().unwrap();
        let mut ready = exported.ready().cloned();
        assert_eq!(matches!(memory, External::Cuda { .. }), target.kind() == EngineKind::Gpu);
        if target.kind() == EngineKind::Gpu {
            // SAFETY: the default stream, which stands for another library's.
            unsafe {
                cuda::wait_on(0, frame.fence()).unwrap();
                ready = Some(cuda::fence_after(0).unwrap());
            }
        }
        // SAFETY: the export keeps the memory, and nothing writes it meanwhile.
        let surface = unsafe { Surface::import(memory, layout(), ready, exported) }.unwrap();
        assert_eq!(
            bytes_of(through(&sessions[1], &consumer, &surface).surface()),
            [if level > 9 { 255 } else { 0 }; SAMPLES]
        );
    }
    assert_eq!(sessions[1].counts().sources[0].copied, 0);
}

fn pools_come_from_the_users_allocator(target: Target) {
    let graph = threshold();
    let plan = Plan::new(&graph, &target.plan_options()).unwrap();
    let memory = if let Target::Gpu(GpuMemory::Managed) = target { MemoryKind::Managed } else { target.memory() };
    let own: Arc<dyn Allocator> = match memory {
        MemoryKind::Host => Arc::new(HostAllocator::default()),
        memory => target.engine().allocator(memory).unwrap(),
    };
    let mut options = SessionOptions::default();
    options.allocators.push(own.clone());
    let session = Session::start_with(&plan, &options).unwrap();
    let ours = plan.buffers().iter().filter(|buffer| buffer.memory == memory);
    assert_eq!(own.statistics().in_use, ours.map(|buffer| buffer.count * SAMPLES).sum::<usize>());
    assert_eq!(bytes_of(through(&session, &graph, &surface_of(layout(), &[10; SAMPLES])).surface()), [255; SAMPLES]);
    drop(session);
    assert!(own.statistics().in_use == 0 && own.statistics().peak > 0);
}

fn a_cameras_copy_is_a_step_and_any_other_is_counted(target: Target) {
    let needs_copy = matches!(target, Target::Gpu(GpuMemory::Shared | GpuMemory::Managed));
    for is_expected in [false, true] {
        let mut graph = threshold();
        if is_expected {
            graph.expect_own_memory(graph.find("source").unwrap());
        }
        let session = target.start_profiled(&graph, Profiling::Overlapped);
        assert_eq!(
            bytes_of(through(&session, &graph, &surface_of(layout(), &[10; SAMPLES])).surface()),
            [255; SAMPLES]
        );
        let profile = session.profile(TIMEOUT).unwrap();
        let steps = profile.steps.iter().filter(|step| step.lane == Lane::Ingest && step.phases.execution.count == 1);
        assert_eq!(steps.count(), usize::from(needs_copy && is_expected));
        let copied = session.counts().sources[0].copied;
        assert_eq!([copied, profile.notes.len() as u64], [u64::from(needs_copy && !is_expected); 2]);
    }
}
