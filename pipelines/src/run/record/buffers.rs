//! The memory that bounds how far a recording may fall behind one source.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::run::shared::lock;

const MOST_BYTES: usize = 128 << 20;
/// However large or small the frames are.
const FRAMES: [usize; 2] = [4, 1024];

#[derive(Default)]
struct Buffers {
    /// The latest is used first, so a disk that keeps up touches only a few.
    idle: Vec<Vec<u8>>,
    lent: usize,
    lent_bytes: usize,
}

#[derive(Default)]
pub(super) struct BufferPool {
    buffers: Mutex<Buffers>,
    returned: Condvar,
}

/// Room for one frame, which goes back when it is dropped.
pub(super) struct Loan {
    pub(super) pixels: Vec<u8>,
    bytes: usize,
    pool: Arc<BufferPool>,
}

impl BufferPool {
    pub(super) fn lend(self: &Arc<Self>, bytes: usize, timeout: Duration) -> Option<Loan> {
        let is_empty = |buffers: &mut Buffers| {
            buffers.lent >= FRAMES[1] || buffers.lent >= FRAMES[0] && buffers.lent_bytes + bytes > MOST_BYTES
        };
        let (mut buffers, waited) = self
            .returned
            .wait_timeout_while(lock(&self.buffers), timeout, is_empty)
            .unwrap_or_else(PoisonError::into_inner);
        (!waited.timed_out()).then(|| {
            (buffers.lent, buffers.lent_bytes) = (buffers.lent + 1, buffers.lent_bytes + bytes);
            Loan { pixels: buffers.idle.pop().unwrap_or_default(), bytes, pool: self.clone() }
        })
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let mut buffers = lock(&self.pool.buffers);
        (buffers.lent, buffers.lent_bytes) = (buffers.lent - 1, buffers.lent_bytes - self.bytes);
        buffers.idle.push(std::mem::take(&mut self.pixels));
        self.pool.returned.notify_one();
    }
}
