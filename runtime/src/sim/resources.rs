//! The board's engines and memory. Work that is running shares them, and slows down by as much as it is short of.

use super::Setup;
use super::fault::{Faults, MEMORY};
use crate::model::Resource;
use crate::profile::Load;

/// Cameras that would fill the whole memory bus still leave this share of it.
const LEAST_BANDWIDTH: f64 = 0.05;

#[derive(Clone, Copy)]
pub(super) struct Work {
    /// So many cores, GPUs, copy engines or VPUs.
    pub(super) takes: Option<(Resource, f64)>,
    /// Its nanoseconds with the board to itself.
    pub(super) alone: f64,
    /// Of the shared memory's traffic.
    pub(super) bytes: f64,
}

impl Work {
    pub(super) fn delay(nanoseconds: f64) -> Self {
        Self { takes: None, alone: nanoseconds, bytes: 0.0 }
    }

    pub(super) fn slowed(self, factor: f64) -> Self {
        Self { alone: self.alone * factor, ..self }
    }
}

/// A thread or a stream, which does one piece of work at a time.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Worker(usize);

struct Task {
    worker: Worker,
    takes: Option<(Resource, f64)>,
    /// In bytes a nanosecond, at full speed.
    traffic: f64,
    /// Nanoseconds, at full speed.
    left: f64,
    /// Its share of its engine, and with memory and throttling, of full speed.
    share: f64,
    speed: f64,
}

pub(super) struct Resources {
    capacities: [f64; 4],
    faults: [Faults; 4],
    /// In bytes a nanosecond: what the memory gives, and what the cameras' writes take of that.
    bandwidth: Option<f64>,
    capture: f64,
    memory_faults: Faults,
    tasks: Vec<Task>,
    is_busy: Vec<bool>,
    /// Units of each resource, and bytes, times the time that they were used for.
    used: [f64; 4],
    moved: f64,
}

impl Resources {
    pub(super) fn new(setup: &Setup, capture: f64) -> Self {
        let platform = &setup.platform;
        Self {
            capacities: platform.capacities(),
            faults: Resource::NAMES.map(|(_, engine)| Faults::of_hardware(&setup.faults, engine)),
            bandwidth: platform.bytes_a_nanosecond(),
            capture,
            memory_faults: Faults::of_hardware(&setup.faults, MEMORY),
            tasks: Vec::new(),
            is_busy: Vec::new(),
            used: [0.0; 4],
            moved: 0.0,
        }
    }

    pub(super) fn new_worker(&mut self) -> Worker {
        self.is_busy.push(false);
        Worker(self.is_busy.len() - 1)
    }

    pub(super) fn start(&mut self, worker: Worker, Work { takes, alone, bytes }: Work) {
        if alone > 0.0 {
            // Work that was measured to be faster than the memory found its bytes in a cache.
            let traffic = (bytes / alone).min(self.bandwidth.unwrap_or(f64::MAX));
            self.tasks.push(Task { worker, takes, traffic, left: alone, share: 1.0, speed: 1.0 });
            self.is_busy[worker.0] = true;
        }
    }

    pub(super) fn cancel(&mut self, worker: Worker) {
        self.tasks.retain(|task| task.worker != worker);
        self.is_busy[worker.0] = false;
    }

    pub(super) fn is_busy(&self, worker: Worker) -> bool {
        self.is_busy[worker.0]
    }

    pub(super) fn is_idle(&self) -> bool {
        self.tasks.is_empty()
    }

    /// Shares the board out at `now`, and returns when the first piece of work would then end.
    pub(super) fn share(&mut self, now: u64) -> Option<u64> {
        let mut asked = [0.0; 4];
        self.tasks.iter().filter_map(|task| task.takes).for_each(|(resource, units)| asked[resource as usize] += units);
        for task in &mut self.tasks {
            let Some(index) = task.takes.map(|(resource, _)| resource as usize) else { continue };
            task.share = (self.capacities[index] / asked[index]).min(1.0);
            task.speed = task.share * self.faults[index].factor(now);
        }
        if let Some(bandwidth) = self.bandwidth.map(|bandwidth| bandwidth * self.memory_faults.factor(now)) {
            self.share_memory((bandwidth - self.capture).max(bandwidth * LEAST_BANDWIDTH));
        }
        self.tasks.iter().map(|task| now.saturating_add((task.left / task.speed).ceil() as u64)).min()
    }

    /// The modest get all that they ask for, and the others equal parts of the rest.
    fn share_memory(&mut self, mut left: f64) {
        let asked = |task: &Task| task.traffic * task.speed;
        if self.tasks.iter().map(asked).sum::<f64>() <= left {
            return;
        }
        self.tasks.sort_by(|a, b| asked(a).total_cmp(&asked(b)));
        for (sharers, task) in (1..=self.tasks.len()).rev().zip(&mut self.tasks) {
            task.speed = task.speed.min(left / sharers as f64 / task.traffic);
            left -= asked(task);
        }
    }

    /// Lets time pass, with the shares as they are.
    pub(super) fn pass(&mut self, nanoseconds: u64) {
        let time = nanoseconds as f64;
        self.moved += self.capture * time;
        self.tasks.retain_mut(|task| {
            task.takes.iter().for_each(|&(resource, units)| self.used[resource as usize] += units * task.share * time);
            self.moved += task.traffic * task.speed * time;
            task.left -= task.speed * time;
            // Less than this is left only by rounding.
            self.is_busy[task.worker.0] = task.left > 1e-3;
            self.is_busy[task.worker.0]
        });
    }

    pub(super) fn loads(&self, elapsed: u64) -> Vec<Load> {
        let engines = Resource::NAMES
            .iter()
            .zip(self.used)
            .zip(self.capacities)
            .map(|(((name, _), used), all)| (*name, used, all));
        let all = engines.chain(self.bandwidth.map(|bandwidth| (MEMORY, self.moved, bandwidth)));
        let load = |(name, used, capacity): (&str, f64, f64)| Load {
            resource: name.into(),
            share: (used / capacity / elapsed.max(1) as f64).min(1.0),
        };
        all.filter(|&(_, _, capacity)| capacity > 0.0).map(load).collect()
    }
}
