//! Runs of launches, replayed as CUDA graphs.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::driver::sys::{CUDA_KERNEL_NODE_PARAMS, CUgraph, CUgraphExec, CUgraphNode, CUstream};

use super::driver::{Device, Raw, call, create};
use super::function::Launch;
use crate::Failure;

/// Graphs that a stream keeps. A session needs one for each of its batches.
const KEPT: usize = 256;

/// A chain of kernel nodes, and the launches that they now stand for.
struct Graph {
    device: &'static Device,
    graph: Raw<CUgraph>,
    executable: Option<Raw<CUgraphExec>>,
    nodes: Vec<(Raw<CUgraphNode>, Launch)>,
}

fn with_parameters<T>(launch: &Launch, call: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS) -> T) -> T {
    let mut argument = launch.argument.as_ptr().cast_mut().cast::<c_void>();
    call(&CUDA_KERNEL_NODE_PARAMS {
        func: launch.function.handle.0,
        gridDimX: launch.grid[0],
        gridDimY: launch.grid[1],
        gridDimZ: launch.grid[2],
        blockDimX: launch.threads,
        blockDimY: 1,
        blockDimZ: 1,
        sharedMemBytes: 0,
        kernelParams: &mut argument,
        extra: null_mut(),
    })
}

fn launch(launch: &Launch, stream: CUstream) -> Result<(), Failure> {
    let [x, y, z] = launch.grid;
    // SAFETY: the function and the stream are alive, and the driver copies the argument during the call.
    with_parameters(launch, |it| unsafe {
        call!(cuLaunchKernel(it.func, x, y, z, launch.threads, 1, 1, 0, stream, it.kernelParams, null_mut()))
    })
}

impl Graph {
    fn new(device: &'static Device, launches: &[Launch]) -> Result<Self, Failure> {
        // SAFETY: the graph is ours, and the driver copies the parameters during each call.
        unsafe {
            let graph = create!(cuGraphCreate(0))?;
            let mut this = Self { device, graph: Raw(graph), executable: None, nodes: Vec::new() };
            for launch in launches {
                let previous = this.nodes.last().map(|(node, _)| node.0);
                let after = previous.as_slice();
                let list = if after.is_empty() { std::ptr::null() } else { after.as_ptr() };
                let node = with_parameters(launch, |parameters| {
                    create!(cuGraphAddKernelNode(graph, list, after.len(), parameters))
                })?;
                this.nodes.push((Raw(node), launch.clone()));
            }
            this.executable = Some(Raw(create!(cuGraphInstantiateWithFlags(graph, 0))?));
            Ok(this)
        }
    }

    fn serves(&self, launches: &[Launch]) -> bool {
        self.nodes.len() == launches.len()
            && self.nodes.iter().zip(launches).all(|((_, ours), theirs)| ours.has_shape_of(theirs))
    }

    fn replay(&mut self, launches: &[Launch], stream: CUstream) -> Result<(), Failure> {
        let executable = self.executable.map_or(null_mut(), |executable| executable.0);
        // SAFETY: the nodes are this graph's. A change affects only later launches of it.
        unsafe {
            for ((node, current), wanted) in self.nodes.iter_mut().zip(launches) {
                if current.argument != wanted.argument {
                    with_parameters(wanted, |parameters| {
                        call!(cuGraphExecKernelNodeSetParams(executable, node.0, parameters))
                    })?;
                    current.argument = wanted.argument;
                }
            }
            call!(cuGraphLaunch(executable, stream))
        }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: both are ours. The driver frees a running graph when it ends.
        self.device.release(|| unsafe {
            let executable = self.executable.map_or(Ok(()), |executable| call!(cuGraphExecDestroy(executable.0)));
            executable.and(call!(cuGraphDestroy(self.graph.0)))
        });
    }
}

/// Collects launches until something else must go on the stream.
#[derive(Default)]
pub(super) struct Replayer {
    pending: Vec<Launch>,
    /// The most recently used is last.
    graphs: Vec<Graph>,
}

impl Replayer {
    pub(super) fn push(&mut self, launch: Launch) {
        self.pending.push(launch);
    }

    pub(super) fn flush(&mut self, device: &'static Device, stream: CUstream) -> Result<(), Failure> {
        let outcome = match &self.pending[..] {
            [] => Ok(()),
            // It costs the host less than a change of a graph's argument and the graph's launch.
            [only] => launch(only, stream),
            _ => self.replay(device, stream),
        };
        self.pending.clear();
        outcome
    }

    fn replay(&mut self, device: &'static Device, stream: CUstream) -> Result<(), Failure> {
        let mut graph = match self.graphs.iter().rposition(|graph| graph.serves(&self.pending)) {
            Some(index) => self.graphs.remove(index),
            None => Graph::new(device, &self.pending)?,
        };
        graph.replay(&self.pending, stream)?;
        if self.graphs.len() == KEPT {
            self.graphs.remove(0);
        }
        self.graphs.push(graph);
        Ok(())
    }
}
