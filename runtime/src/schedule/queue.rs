//! The bounded queue after a source or before a sink.

use std::collections::VecDeque;

use super::DropCause;
use crate::Policy;
use crate::plan::Port;

pub(super) struct Queue<T> {
    pub(super) waiting: VecDeque<T>,
    /// Frames that have started, and may yet come.
    pub(super) expected: usize,
    policy: Policy,
    depth: usize,
    pub(super) flow: usize,
}

impl<T> Queue<T> {
    pub(super) fn new(port: &Port, flow: usize) -> Self {
        let waiting = VecDeque::with_capacity(port.depth);
        Self { waiting, expected: 0, policy: port.queue.policy, depth: port.depth, flow }
    }

    fn is_full(&self) -> bool {
        self.waiting.len() >= self.depth
    }

    pub(super) fn blocks(&self) -> bool {
        self.policy == Policy::Block && self.waiting.len() + self.expected >= self.depth
    }

    pub(super) fn refuses(&self) -> bool {
        self.policy == Policy::DropNewest && self.is_full()
    }

    /// Returns the frame that was dropped, if one was, and why.
    pub(super) fn put(&mut self, item: T) -> Option<(T, DropCause)> {
        if self.refuses() {
            return Some((item, DropCause::QueueFull));
        }
        let replaced = if self.is_full() { self.waiting.pop_front() } else { None };
        self.waiting.push_back(item);
        replaced.map(|item| (item, DropCause::Replaced))
    }
}
