//! The order in which rows are computed, and how many of them each task must keep.

use std::collections::BTreeSet;

use super::code::Stage;

/// Compute this row of this task.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) task: u16,
    pub(super) row: u16,
    /// Whether the last row that the task computed was the one above.
    pub(super) follows: bool,
}

/// Works back from the wanted rows, so that each row is computed once, just before its first use.
pub(super) fn order(stages: &[Stage], wanted: impl Iterator<Item = (usize, usize)>) -> Vec<Step> {
    fn demand(stages: &[Stage], task: usize, row: usize, done: &mut [Vec<bool>], steps: &mut Vec<Step>) {
        if !std::mem::replace(&mut done[task][row], true) {
            stages[task].for_each_read(row, |task, row| demand(stages, task, row, done, steps));
            steps.push(Step { task: task as u16, row: row as u16, follows: false });
        }
    }
    let mut done: Vec<Vec<bool>> = stages.iter().map(|stage| vec![false; stage.task.shape().rows]).collect();
    let mut steps = Vec::new();
    wanted.for_each(|(task, row)| demand(stages, task, row, &mut done, &mut steps));
    let mut next_rows = vec![None; stages.len()];
    for step in &mut steps {
        step.follows = next_rows[usize::from(step.task)].replace(u32::from(step.row) + 1) == Some(step.row.into());
    }
    steps
}

/// Grows each ring to the widest span of rows that are alive together, so that no two of them share a slot.
pub(super) fn fit_rings(stages: &mut [Stage], steps: &[Step]) {
    // Walking backwards, a row comes alive at its last use and dies where it is computed.
    let mut alive = vec![BTreeSet::new(); stages.len()];
    let mut spans = vec![1; stages.len()];
    for step in steps.iter().rev() {
        let (task, row) = (usize::from(step.task), usize::from(step.row));
        if let (Some(first), Some(last)) = (alive[task].first(), alive[task].last()) {
            spans[task] = spans[task].max(last - first + 1);
        }
        alive[task].remove(&row);
        stages[task].for_each_read(row, |task, row| {
            alive[task].insert(row);
        });
    }
    for (stage, span) in stages.iter_mut().zip(spans) {
        stage.ring.rows = stage.ring.rows.max(span);
    }
}
