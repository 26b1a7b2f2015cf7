//! What an open engine implements.

use std::any::Any;
use std::sync::Arc;
use std::thread::JoinHandle;

use super::{Bound, EngineError, Kernel, Occupancy, Shape, Timing};
use crate::fence::Event;
use crate::memory::{Allocator, MemoryKind};
use crate::surface::{Layout, Surface};
use crate::{EngineKind, Failure};

/// An engine's insides. [`Engine::new`](super::Engine::new) makes an engine of one.
pub trait Backend: Send + Sync {
    /// Its class.
    fn kind(&self) -> EngineKind;

    /// The hardware and software, in a line.
    fn describe(&self) -> String;

    /// The size of its last-level cache, which a benchmark's inputs must exceed.
    fn cache_bytes(&self) -> usize;

    /// Its allocator of that kind of memory, if it has one.
    fn allocator(&self, kind: MemoryKind) -> Option<Arc<dyn Allocator>>;

    /// Whether kernels, or copies if `for_copy`, can use the surface's memory.
    fn reaches(&self, surface: &Surface, _for_copy: bool) -> bool {
        surface.host_address().is_some()
    }

    /// Makes code that writes the bytes which [`Graph::reference`](crate::Graph::reference) gives.
    fn compile(&self, bound: &Bound) -> Result<Box<dyn Code>, EngineError>;

    /// Shapes near the one that `bound` has, which are worth timing.
    fn other_shapes(&self, _bound: &Bound) -> Vec<Shape> {
        Vec::new()
    }

    /// A queue for a new stream.
    fn open_queue(&self) -> Result<Box<dyn Queue>, EngineError>;

    /// An event for its queues to mark, again and again. `None` if work is done by the time that a queue returns.
    fn new_event(&self, _timed: bool) -> Result<Option<Box<dyn Event>>, EngineError> {
        Ok(None)
    }
}

/// A program as one backend runs it.
pub trait Code: Any + Send + Sync {
    /// Whether `surface`, of the right format and size, can stand where the layout `compiled` was expected.
    fn accepts(&self, compiled: &Layout, surface: &Surface) -> bool {
        compiled == surface.layout()
    }

    /// Whether this launch can keep the host waiting, even on a queue that [launches promptly](Queue::launches_promptly).
    fn may_block(&self, _inputs: &[Surface], _output: &Surface) -> bool {
        false
    }

    /// The maps, weights and lookups that each launch reads.
    fn table_bytes(&self) -> usize {
        0
    }

    /// How well it fills a GPU.
    fn occupancy(&self) -> Option<Occupancy> {
        None
    }
}

/// What the host knows of a command when its call returns.
#[derive(Default)]
pub struct Executed {
    /// When host threads were at work on it, by [`now`](crate::clock::now).
    pub(crate) on_host: Option<[u64; 2]>,
    pub(crate) modelled: Option<Timing>,
}

/// One stream's way into an engine. It runs its commands in order.
///
/// It is given only checked commands. Their surfaces' memory stays valid, and nothing conflicts with them, until the
/// next event that it marks has passed. Reach that memory by its address, since a guard would wait for the command itself.
pub trait Queue: Send {
    /// Whether `launch` returns at once, leaving the work to the engine. The stream's thread then need not be woken.
    fn launches_promptly(&self) -> bool {
        false
    }

    /// Likewise, for a copy.
    fn copies_promptly(&self, _from: &Surface, _to: &Surface) -> bool {
        false
    }

    /// Whether the engine itself can wait for another stream's event. Otherwise the stream's thread waits.
    fn can_follow(&self, _event: &dyn Event) -> bool {
        false
    }

    /// Orders what comes next after an event that it can follow.
    fn follow(&mut self, _event: &dyn Event) -> Result<(), Failure> {
        Err(Failure::new("this engine follows no events"))
    }

    /// Before any work: has it go on the stream that other libraries use by default, if the engine has one.
    #[doc(hidden)]
    fn join_default_stream(&mut self) {}

    /// Copies every plane's samples.
    fn copy(&mut self, from: &Surface, to: &Surface) -> Result<Executed, Failure>;

    /// Says which frame the next launch is for. Only routines on the host can ask.
    #[doc(hidden)]
    fn announce(&mut self, _occasion: &super::Occasion) {}

    /// Runs a kernel of this engine.
    fn launch(&mut self, kernel: &Kernel, inputs: &[Surface], output: &Surface) -> Result<Executed, Failure>;

    /// Returns when all work so far is done.
    fn drain(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    /// Hands all work so far to the engine, and marks `event` after it. Every batch ends so, failed or not.
    fn mark(&mut self, _event: Option<&dyn Event>) -> Result<(), Failure> {
        Ok(())
    }
}

pub(crate) fn spawn(name: String, body: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, EngineError> {
    std::thread::Builder::new().name(name).spawn(body).map_err(|error| EngineError::Thread(error.to_string()))
}
