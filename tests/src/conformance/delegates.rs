//! Passes that another library runs.

use crate::{TIMEOUT, Target, chain, packed, random, samples_of};
use planeflow::memory::{Block, MemoryKind};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::{Delegate, Packed, Routine};
use planeflow::surface::{Format, Surface};
use planeflow::{Command, EngineKind, Failure, Graph, Plan, Session, Stamp};

super::cases![a_delegate_gets_packed_samples_where_it_asks_for_them, a_delegates_errors_reach_the_caller];

/// Copies its input, and then writes whether that was on the device over the first byte.
#[derive(Clone, Copy, Debug)]
struct Copier {
    target: Target,
    reads_device_memory: bool,
    is_ready: bool,
}

const SIZE: [u32; 2] = [45, 7];

impl Copier {
    fn download(&self, address: u64, output: &mut [u8]) {
        let (engine, layout) = (self.target.engine(), packed(Format::Gray8, SIZE[0], SIZE[1]));
        let block = Block::new(None, Some(address), output.len());
        // SAFETY: the input is this large, and outlasts the copy.
        let from = unsafe { Surface::wrap_block(block, MemoryKind::Device, (), layout.clone()) }.unwrap();
        let to = Surface::new(layout).unwrap();
        engine.stream().unwrap().submit([Command::copy(&from, &to).unwrap()]).unwrap().wait(TIMEOUT).unwrap();
        output.copy_from_slice(&samples_of(&to));
    }

    fn after(self, source: &str, stages: &[&str]) -> Graph {
        let mut graph = chain(&format!("format = 'gray8', size = {SIZE:?}{source}"), stages);
        let input = graph.find(if stages.is_empty() { "source" } else { "gamma" }).unwrap();
        let copy = graph.stage("copy", &self, &[input]).unwrap();
        graph.sink("copied", copy).unwrap();
        graph
    }
}

impl Delegate for Copier {
    fn reads_device_memory(&self) -> bool {
        self.reads_device_memory
    }

    fn prepare(&self) -> Result<(), StageError> {
        self.is_ready.then_some(()).ok_or(StageError::new("it is not ready", "wait"))
    }

    fn run(&self, input: Packed, output: &mut [u8]) -> Result<(), Failure> {
        match input {
            Packed::Host(bytes) if bytes.iter().all(|&byte| byte == 0) => return Err(Failure::new("it is dark")),
            Packed::Host(bytes) => output.copy_from_slice(bytes),
            Packed::Device(address) => self.download(address, output),
        }
        output[0] = matches!(input, Packed::Device(_)).into();
        Ok(())
    }
}

impl Operation for Copier {
    fn name(&self) -> &'static str {
        "copier"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        lowering.routine(Routine::delegated("copier", *self), &[&inputs[0]], inputs[0].spec.clone())
    }
}

fn a_delegate_gets_packed_samples_where_it_asks_for_them(target: Target) {
    for (source, stages) in [("", &["op = 'gamma'"][..]), (", pitch = 64", &[])] {
        for reads_device_memory in [false, true] {
            let graph = Copier { target, reads_device_memory, is_ready: true }.after(source, stages);
            let (session, [source, sink, copied]) =
                (target.start(&graph), ["source", "sink", "copied"].map(|name| graph.find(name).unwrap()));
            let layout = session.acquire(source, TIMEOUT).unwrap().layout().clone();
            let input = random::frame(&mut fastrand::Rng::with_seed(1), layout);
            session.push(source, &input, Stamp::default(), TIMEOUT).unwrap();
            let [plain, copied] =
                [sink, copied].map(|sink| samples_of(session.pull(sink, TIMEOUT).unwrap().unwrap().surface()));
            let is_on_device = reads_device_memory && target.kind() == EngineKind::Gpu && !stages.is_empty();
            assert_eq!((copied[0], &copied[1..]), (is_on_device.into(), &plain[1..]));
        }
    }
}

fn a_delegates_errors_reach_the_caller(target: Target) {
    let graph = |is_ready| Copier { target, reads_device_memory: false, is_ready }.after("", &[]);
    let plan = Plan::new(&graph(false), &target.plan_options()).unwrap();
    assert!(Session::start(&plan, &target.cpu_options(1)).err().unwrap().to_string().contains("it is not ready; wait"));

    let graph = graph(true);
    let (session, source) = (target.start(&graph), graph.find("source").unwrap());
    session.push(source, &session.acquire(source, TIMEOUT).unwrap(), Stamp::default(), TIMEOUT).unwrap();
    let frame = session.pull(graph.find("copied").unwrap(), TIMEOUT).unwrap().unwrap();
    assert_eq!(frame.fence().wait(TIMEOUT).unwrap_err().to_string(), "it is dark");
}
