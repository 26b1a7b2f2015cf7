//! The order in which rows are computed, and how many of them each task must keep.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use super::code::Stage;

/// The rows that a task computes at once, if it gains by that.
pub(super) const GROUP: usize = 8;
/// The most bands for a thread, and the share of all the work that starting them may add.
const MOST_BANDS: usize = 8;
const MOST_REPEATED: f64 = 0.03;

/// Compute these rows of this task.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) task: u16,
    pub(super) row: u16,
    /// 1 or [`GROUP`].
    pub(super) count: u8,
    /// Whether the last row that the task computed was the one above.
    pub(super) follows: bool,
}

impl Step {
    fn rows(self) -> Range<usize> {
        self.row.into()..usize::from(self.row) + usize::from(self.count)
    }
}

/// A task and one of its rows.
pub(super) type Wanted = (usize, usize);

struct Demands<'a> {
    stages: &'a [Stage],
    /// The rows from which a group may start.
    starts: HashSet<Wanted>,
    done: Vec<Vec<bool>>,
    steps: Vec<Step>,
}

impl Demands<'_> {
    fn demand(&mut self, task: usize, row: usize) {
        if self.done[task][row] {
            return;
        }
        let is_group = self.starts.contains(&(task, row)) && !self.done[task][row..row + GROUP].contains(&true);
        let step =
            Step { task: task as u16, row: row as u16, count: if is_group { GROUP as u8 } else { 1 }, follows: false };
        self.done[task][step.rows()].fill(true);
        let stages = self.stages;
        step.rows().for_each(|row| stages[task].for_each_read(row, |task, row| self.demand(task, row)));
        self.steps.push(step);
    }
}

fn steps(stages: &[Stage], wanted: &[Wanted], starts: HashSet<Wanted>) -> Vec<Step> {
    let done = stages.iter().map(|stage| vec![false; stage.task.shape().rows]).collect();
    let mut demands = Demands { stages, starts, done, steps: Vec::new() };
    wanted.iter().for_each(|&(task, row)| demands.demand(task, row));
    let mut next_rows = vec![None; stages.len()];
    for step in &mut demands.steps {
        step.follows = next_rows[usize::from(step.task)].replace(step.rows().end) == Some(step.row.into());
    }
    demands.steps
}

/// Works back from the wanted rows, so that each row is computed once, just before its first use.
///
/// If it `may_group`, rows that a task would compute one after another are brought forward to the first of them.
pub(super) fn order(stages: &[Stage], wanted: &[Wanted], may_group: bool) -> Vec<Step> {
    let single = steps(stages, wanted, HashSet::new());
    let (mut runs, mut starts) = (vec![0; stages.len()], HashSet::new());
    for step in single.iter().filter(|step| may_group && stages[usize::from(step.task)].task.takes_groups()) {
        let run = &mut runs[usize::from(step.task)];
        *run = if step.follows { *run + 1 } else { 1 };
        if *run >= GROUP {
            starts.insert((step.task.into(), step.rows().end - GROUP));
        }
    }
    if starts.is_empty() { single } else { steps(stages, wanted, starts) }
}

/// Bands for `threads` to share. With several each, a thread that is held up leaves its last ones to the others.
pub(super) fn bands(
    stages: &[Stage],
    rows: usize,
    threads: usize,
    wanted: impl Fn(Range<usize>) -> Vec<Wanted>,
) -> usize {
    let most = (rows / (4 * GROUP) / threads).min(MOST_BANDS);
    if threads == 1 || most < 2 {
        return threads;
    }
    // Near the top, a lens bends rows the most.
    let top = rows / 8 / GROUP * GROUP;
    let [one, two] = [1, 2].map(|groups| order(stages, &wanted(top..top + groups * GROUP), false).len() as f64);
    let (all, start) = ((two - one) * (rows / GROUP) as f64, (2.0 * one - two).max(1.0));
    threads * ((MOST_REPEATED * all / start) as usize / threads).clamp(1, most)
}

/// Grows each ring to the widest span of rows that are alive together, so that no two of them share a slot.
pub(super) fn fit_rings(stages: &mut [Stage], steps: &[Step]) {
    // Walking backwards, a row comes alive at its last use and dies where it is computed.
    let mut alive = vec![BTreeSet::new(); stages.len()];
    let mut spans = vec![1; stages.len()];
    for step in steps.iter().rev() {
        let task = usize::from(step.task);
        if let (Some(first), Some(last)) = (alive[task].first(), alive[task].last()) {
            spans[task] = spans[task].max(last - first + 1);
        }
        for row in step.rows() {
            alive[task].remove(&row);
            stages[task].for_each_read(row, |task, row| {
                alive[task].insert(row);
            });
        }
    }
    for (stage, span) in stages.iter_mut().zip(spans) {
        stage.ring.rows = stage.ring.rows.max(span);
    }
}
